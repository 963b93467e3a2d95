roller_test(sim roller_sim roller_test_llvm roller_test_mutation ${CMAKE_DL_LIBS})
target_compile_definitions(test_sim PRIVATE ROLLER_SIM_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels")
target_sources(test_sim PRIVATE ../isa/random_instruction.cpp)
