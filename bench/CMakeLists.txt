add_executable(quantize_speed quantize_speed.cpp)
target_link_libraries(quantize_speed PRIVATE roller_lib)

add_executable(sim_speed sim_speed.cpp)
target_link_libraries(sim_speed PRIVATE roller_sim roller_test_llvm roller_process)
target_compile_definitions(sim_speed PRIVATE ROLLER_SIM_KERNELS="${PROJECT_SOURCE_DIR}/test/sim/kernels")
