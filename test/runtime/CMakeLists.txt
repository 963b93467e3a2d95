roller_test(runtime roller_harness roller_random_command)
set_property(SOURCE saved_kernel.cpp PROPERTY COMPILE_DEFINITIONS
             ROLLER_SAVED_NOTE="${CMAKE_CURRENT_SOURCE_DIR}/saved_version_1.json")
