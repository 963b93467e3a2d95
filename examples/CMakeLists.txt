file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE roller::roller)
    target_compile_options(${name} PRIVATE -O0)
    add_test(NAME example_${name} COMMAND ${name})
endforeach()

# This one needs only HIP, for which the tests' stand-in does duty.
add_executable(launch_saved hip/launch_saved.cpp)
target_include_directories(launch_saved SYSTEM PRIVATE ${MSGPACK_INCLUDE_DIR})
target_link_libraries(launch_saved PRIVATE roller_hip_headers stand_in_7)
target_compile_options(launch_saved PRIVATE -O0)
add_test(NAME example_save_add COMMAND roller_command compile add --target gfx942 -o add.hsaco)
add_test(NAME example_launch_saved COMMAND launch_saved add.hsaco)
set_tests_properties(example_save_add PROPERTIES FIXTURES_SETUP saved_add)
set_tests_properties(example_launch_saved PROPERTIES FIXTURES_REQUIRED saved_add
                     PASS_REGULAR_EXPRESSION "launched add\nlaunched add_general\nthe sums are right")
