add_library(cuda_stand_in SHARED stand_in/driver.cpp)
target_compile_options(cuda_stand_in PRIVATE ${like_a_driver})
target_compile_options(cuda_stand_in PRIVATE -O0)
set(stand_in_folder ${PROJECT_BINARY_DIR}/test/cuda_stand_in)
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})

find_program(ROLLER_PTXAS ptxas PATHS /usr/local/cuda/bin)
roller_test(cuda roller_runtime roller_random_command ${CMAKE_DL_LIBS})
add_dependencies(test_cuda cuda_stand_in roller_command)
target_compile_definitions(test_cuda PRIVATE ROLLER_PTXAS="$<$<BOOL:${ROLLER_PTXAS}>:${ROLLER_PTXAS}>"
                                             ROLLER_COMMAND="$<TARGET_FILE:roller_command>"
                                             ROLLER_STAND_IN_FOLDER="${stand_in_folder}")
