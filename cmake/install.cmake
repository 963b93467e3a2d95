# What `cmake --install` and `cpack` deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/roller)
install(TARGETS roller EXPORT roller INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(roller_command PROPERTIES INSTALL_RPATH $ORIGIN/${to_library})
install(TARGETS roller_command)
install(DIRECTORY include/roller TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT roller NAMESPACE roller:: FILE roller-config.cmake DESTINATION ${package_folder})
# A program for an earlier minor version builds unchanged, though it must be built again.
write_basic_package_version_file(roller-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/roller-config-version.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The roller authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
