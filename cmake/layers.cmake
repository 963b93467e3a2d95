# roller_layer(NAME [LAYER...]) builds the current folder as roller_NAME.
# A layer sees its own headers and those of the layers that it names, so a wrong dependency fails the build.
function(roller_layer name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    add_library(roller_${name} STATIC ${sources})
    set(view ${PROJECT_BINARY_DIR}/layers/${name})
    file(MAKE_DIRECTORY ${view})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)
    target_include_directories(roller_${name} PUBLIC ${view} ${PROJECT_SOURCE_DIR}/include)
    list(TRANSFORM ARGN PREPEND roller_)
    target_link_libraries(roller_${name} PUBLIC ${ARGN} fmt::fmt)
endfunction()
