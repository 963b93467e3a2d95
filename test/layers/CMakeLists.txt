roller_test(layers roller_harness roller_random_command $<TARGET_OBJECTS:roller_jobs>)
target_sources(test_layers PRIVATE ../kernels/problem.cpp)
