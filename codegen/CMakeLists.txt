roller_layer(codegen lib isa)
