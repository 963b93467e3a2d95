cmake_minimum_required(VERSION 3.25)
project(roller VERSION 0.2.0 DESCRIPTION "A kernel compiler for AMD GPUs" LANGUAGES CXX)

option(ROLLER_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ROLLER_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
option(ROLLER_INSTALL "Install the library, the command and the CMake package" ${PROJECT_IS_TOP_LEVEL})
set(ROLLER_HARDWARE_DATA "" CACHE PATH "Folder of hardware tables; without it, tests that read them are skipped")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
    set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-semantic-interposition
                    $<$<BOOL:${ROLLER_WARNINGS_AS_ERRORS}>:-Werror>
                    # libstdc++ 12's stable_sort calls a function that it deprecates.
                    $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

find_package(Boost 1.74 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

include(cmake/layers.cmake)
add_subdirectory(lib)
add_subdirectory(passes)
add_subdirectory(isa)
add_subdirectory(sim)
add_subdirectory(codegen)
add_subdirectory(runtime)

roller_library()
add_subdirectory(tools)
if(ROLLER_INSTALL)
    include(cmake/install.cmake)
endif()

if(ROLLER_BUILD_TESTS)
    enable_testing()
    add_subdirectory(test)
    add_subdirectory(examples)
    add_subdirectory(bench)
endif()
