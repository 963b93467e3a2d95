# roller_layer(NAME [LAYER...]) builds the current folder as roller_NAME.
# A layer sees its own headers and those of the layers that it names, so a wrong dependency fails the build.
function(roller_layer name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    add_library(roller_${name} STATIC ${sources})
    set(view ${CMAKE_BINARY_DIR}/roller-layers/${name})
    file(MAKE_DIRECTORY ${view})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)
    target_include_directories(roller_${name} PUBLIC ${view} ${PROJECT_SOURCE_DIR}/include)
    list(TRANSFORM ARGN PREPEND roller_)
    target_link_libraries(roller_${name} PUBLIC ${ARGN} fmt::fmt)
    set_property(DIRECTORY ${PROJECT_SOURCE_DIR} APPEND PROPERTY ROLLER_LAYERS roller_${name})
endfunction()

# roller_library() joins the layers into roller::roller, the one library that users link.
# It is shared, so that they need none of roller's own dependencies to build.
function(roller_library)
    get_property(layers DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTY ROLLER_LAYERS)
    add_library(roller SHARED)
    add_library(roller::roller ALIAS roller)
    foreach(layer IN LISTS layers)
        target_sources(roller PRIVATE $<TARGET_OBJECTS:${layer}>)
    endforeach()
    target_link_libraries(roller PRIVATE ${layers})
    target_link_options(roller PRIVATE LINKER:-Bsymbolic-functions)
    target_compile_features(roller PUBLIC cxx_std_20)
    target_include_directories(roller PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    set_target_properties(roller PROPERTIES LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION}
                                            SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()
