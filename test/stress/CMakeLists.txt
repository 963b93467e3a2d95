roller_test(stress roller_runtime)
