find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
roller_test(lib roller_lib roller_random_command)
target_include_directories(test_lib SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
