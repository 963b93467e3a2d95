find_package(amd_comgr REQUIRED CONFIG)
roller_test(isa roller_test_llvm amd_comgr)
