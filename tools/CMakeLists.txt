# The comparison with host references. Tests link it too, beside whichever of roller's libraries they use.
file(GLOB references CONFIGURE_DEPENDS reference/*.cpp)
add_library(roller_reference OBJECT ${references})
target_include_directories(roller_reference PUBLIC . $<TARGET_PROPERTY:roller_lib,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(roller_reference PUBLIC fmt::fmt)

# The kernels as jobs with options, which tests and benchmarks run too.
file(GLOB jobs CONFIGURE_DEPENDS kernels/*.cpp job.cpp options.cpp outcome.cpp plan_options.cpp)
add_library(roller_jobs OBJECT ${jobs})
target_link_libraries(roller_jobs PUBLIC roller_reference PRIVATE Boost::headers)

find_package(CLI11 REQUIRED CONFIG)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${jobs})
add_executable(roller_command ${sources})
target_link_libraries(roller_command PRIVATE roller_jobs roller_reference roller::roller CLI11::CLI11 Boost::headers)
set_target_properties(roller_command PROPERTIES OUTPUT_NAME roller RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Optimising CLI11 would take longer than any layer does to build, and gain nothing.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0
                                                COMPILE_DEFINITIONS ROLLER_VERSION="${PROJECT_VERSION}")
