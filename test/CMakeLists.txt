find_package(Catch2 REQUIRED)

add_library(roller_process OBJECT support/process.cpp)
target_include_directories(roller_process PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

add_library(roller_test_main OBJECT support/main.cpp support/hardware.cpp)
target_compile_options(roller_test_main PRIVATE -O0)
set_property(SOURCE support/hardware.cpp PROPERTY COMPILE_DEFINITIONS ROLLER_HARDWARE_DATA="${ROLLER_HARDWARE_DATA}")
target_include_directories(roller_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(roller_test_main PUBLIC Catch2::Catch2 PRIVATE Boost::headers)
target_compile_definitions(roller_test_main PUBLIC ROLLER_CATCH_VERSION=${Catch2_VERSION_MAJOR})

add_library(roller_random_command OBJECT support/random_command.cpp support/random_command_check.cpp)
target_compile_options(roller_random_command PRIVATE -O0)
target_include_directories(roller_random_command PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

add_library(roller_test_llvm STATIC support/llvm.cpp)
target_compile_options(roller_test_llvm PRIVATE -O0)
target_include_directories(roller_test_llvm PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(roller_test_llvm PUBLIC roller_isa)

add_library(roller_harness STATIC support/harness.cpp $<TARGET_OBJECTS:roller_reference>)
target_compile_options(roller_harness PRIVATE -O0)
target_include_directories(roller_harness PUBLIC $<TARGET_PROPERTY:roller_reference,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(roller_harness PUBLIC roller_test_llvm roller_runtime PRIVATE roller_test_main)

add_library(roller_test_mutation STATIC support/mutation.cpp)
target_compile_options(roller_test_mutation PRIVATE -O0)
target_include_directories(roller_test_mutation PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(roller_test_mutation PUBLIC roller_sim)

# A real driver tells UBSan nothing of its functions' C++ types, so neither does a stand-in.
set(like_a_driver $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

# roller_test(FOLDER LIBRARY...) builds every file of test/FOLDER into the program test_FOLDER.
function(roller_test folder)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/test/${folder}/*.cpp)
    add_executable(test_${folder} ${sources})
    target_link_libraries(test_${folder} PRIVATE roller_test_main roller_process ${ARGN})
    target_compile_options(test_${folder} PRIVATE -O0)
    add_test(NAME ${folder} COMMAND test_${folder})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
    cmake_path(GET folder PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
