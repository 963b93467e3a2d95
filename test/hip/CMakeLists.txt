# The stand-in HIP library, under two of HIP's names. A program finds it through LD_LIBRARY_PATH.
add_library(stand_in OBJECT stand_in/devices.cpp stand_in/modules.cpp stand_in/state.cpp stand_in/stream_steps.cpp)
target_compile_options(stand_in PRIVATE -O0 ${like_a_driver})
target_link_libraries(stand_in PUBLIC roller_sim roller_hip_headers)
set(stand_in_folder ${PROJECT_BINARY_DIR}/test/stand_in)
foreach(major 6 7)
    add_library(stand_in_${major} SHARED)
    target_link_libraries(stand_in_${major} PRIVATE stand_in ${CMAKE_DL_LIBS})
    target_link_options(stand_in_${major} PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions)
    set_target_properties(stand_in_${major} PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.${major}
                                                       LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})
endforeach()

roller_test(hip roller_runtime roller_hip_headers stand_in_7)
target_compile_definitions(test_hip PRIVATE ROLLER_TEST_KERNEL="${CMAKE_CURRENT_SOURCE_DIR}/scale.hip")

# Kernel tests as they would run on a gfx942. Those for other targets go to the simulator, as they would there.
add_test(NAME kernels_through_hip COMMAND test_kernels "[gpu][prng],A small product*")
set_tests_properties(kernels_through_hip PROPERTIES ENVIRONMENT "LD_LIBRARY_PATH=${stand_in_folder};ROLLER_DEVICE=")
