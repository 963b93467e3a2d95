roller_test(tools roller_reference roller_lib)
