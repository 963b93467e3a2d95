roller_test(runtime roller_harness)
