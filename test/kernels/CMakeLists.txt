roller_test(kernels roller_harness)
