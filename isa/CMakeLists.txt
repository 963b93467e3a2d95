roller_layer(isa lib)

# The name of msgpack-cxx's CMake package differs from release to release, and it is only headers.
find_path(MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED)
target_include_directories(roller_isa SYSTEM PUBLIC ${MSGPACK_INCLUDE_DIR})
