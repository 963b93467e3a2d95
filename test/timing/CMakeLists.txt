add_library(roller_timing_support OBJECT support/loops.cpp)
target_compile_options(roller_timing_support PRIVATE -O0)
target_include_directories(roller_timing_support PUBLIC .)
target_compile_definitions(roller_timing_support PRIVATE ROLLER_TEST_FOLDER="${PROJECT_SOURCE_DIR}/test")
target_link_libraries(roller_timing_support PUBLIC roller_test_llvm)

roller_test(timing roller_timing_support roller_random_command roller::roller)
