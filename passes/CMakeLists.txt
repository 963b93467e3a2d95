roller_layer(passes lib)
