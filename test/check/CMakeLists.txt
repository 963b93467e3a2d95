roller_test(check roller_sim roller_test_llvm)
