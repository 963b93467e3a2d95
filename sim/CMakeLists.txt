roller_layer(sim isa lib)
target_link_libraries(roller_sim PRIVATE Threads::Threads)
# Lets the compiler vectorise loops over lanes that hold square roots and floating-point selects.
target_compile_options(roller_sim PRIVATE -fno-math-errno -fno-trapping-math)
