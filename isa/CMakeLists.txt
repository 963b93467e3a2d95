roller_layer(isa lib)
