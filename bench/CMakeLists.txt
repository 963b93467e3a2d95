add_executable(quantize_speed quantize_speed.cpp)
target_link_libraries(quantize_speed PRIVATE roller_lib)

add_executable(sim_speed sim_speed.cpp)
target_link_libraries(sim_speed PRIVATE roller_sim roller_test_llvm roller_process)
target_compile_definitions(sim_speed PRIVATE ROLLER_SIM_KERNELS="${PROJECT_SOURCE_DIR}/test/sim/kernels")

add_library(roller_peers OBJECT peers/peer.cpp)
target_include_directories(roller_peers PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(roller_peers PRIVATE ROLLER_PEERS_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/peers/build.py")
target_link_libraries(roller_peers PRIVATE roller_process Boost::headers)

add_executable(compile_time compile_time.cpp)
target_link_libraries(compile_time PRIVATE roller_peers roller_process roller_reference roller::roller)
target_compile_options(roller_peers PRIVATE -O0)
target_compile_options(compile_time PRIVATE -O0)

add_executable(elementwise elementwise.cpp)
target_link_libraries(elementwise PRIVATE roller::roller fmt::fmt)
target_compile_options(elementwise PRIVATE -O0)

add_executable(scaling scaling.cpp)
target_link_libraries(scaling PRIVATE roller::roller fmt::fmt)
target_compile_options(scaling PRIVATE -O0)

add_executable(encode_speed encode_speed.cpp)
target_link_libraries(encode_speed PRIVATE roller_sim)

add_executable(sim_launch sim_launch.cpp)
target_link_libraries(sim_launch PRIVATE roller_sim roller_process)
target_compile_options(sim_launch PRIVATE -O0)

add_executable(timing_validation timing_validation.cpp)
target_link_libraries(timing_validation PRIVATE roller_timing_support roller_peers roller_process roller::roller)
target_compile_options(timing_validation PRIVATE -O0)

add_library(roller_peer_compiler OBJECT peers/compiler.cpp)
target_compile_options(roller_peer_compiler PRIVATE -O0)
target_compile_definitions(roller_peer_compiler PRIVATE ROLLER_PRODUCTS_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/peers/products.py")
target_link_libraries(roller_peer_compiler PRIVATE roller_peers roller_lib Boost::headers)

add_executable(layer_speed layers/main.cpp layers/rivals.cpp)
target_compile_options(layer_speed PRIVATE -O0)
target_link_libraries(layer_speed PRIVATE roller_peer_compiler roller_peers roller_process roller_jobs roller_reference
                                          roller_runtime Threads::Threads)

file(GLOB gemm_sources CONFIGURE_DEPENDS gemm/*.cpp)
add_executable(gemm_speed ${gemm_sources})
target_compile_options(gemm_speed PRIVATE -O0)
target_link_libraries(gemm_speed PRIVATE roller_peer_compiler roller_peers roller_process roller_runtime roller_hip_headers stand_in_7
                                         Boost::headers Threads::Threads)

add_executable(gpu_times gpu_times.cpp)
target_link_libraries(gpu_times PRIVATE roller::roller fmt::fmt Boost::headers)
target_compile_options(gpu_times PRIVATE -O0)
