roller_layer(lib)
target_link_libraries(roller_lib PRIVATE Boost::headers)
