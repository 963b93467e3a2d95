roller_test(graph roller_passes)
