roller_layer(runtime lib passes isa codegen sim)

# Only HIP's headers are needed. Its CMake package would also want the compiler, and would link the library.
find_path(ROLLER_HIP_INCLUDE_DIR hip/hip_runtime_api.h PATHS /opt/rocm/include REQUIRED)
add_library(roller_hip_headers INTERFACE)
target_include_directories(roller_hip_headers SYSTEM INTERFACE ${ROLLER_HIP_INCLUDE_DIR})
target_compile_definitions(roller_hip_headers INTERFACE __HIP_PLATFORM_AMD__)
target_link_libraries(roller_runtime PRIVATE roller_hip_headers Boost::headers ${CMAKE_DL_LIBS})
