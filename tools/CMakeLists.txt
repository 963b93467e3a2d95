# The comparison with host references. Tests link it too, beside whichever of roller's libraries they use.
add_library(roller_reference OBJECT reference/compare.cpp reference/gemm.cpp reference/padding.cpp)
target_include_directories(roller_reference PUBLIC . $<TARGET_PROPERTY:roller_lib,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(roller_reference PUBLIC fmt::fmt)
