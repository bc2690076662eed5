# What `cmake --install` and `cpack` deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS shardfleet)
# kubectl runs any kubectl-NAME in PATH as `kubectl NAME`.
file(CREATE_LINK shardfleet ${PROJECT_BINARY_DIR}/kubectl-shardfleet SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/kubectl-shardfleet TYPE BIN)
install(DIRECTORY include/shardfleet TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY chart chart/crds DESTINATION ${CMAKE_INSTALL_DATADIR}/shardfleet)

# The program prints its own completion scripts, so a cross build goes without.
if(NOT CMAKE_CROSSCOMPILING)
  set(shells bash zsh fish)
  set(completions bash-completion/completions/shardfleet zsh/vendor-completions/_shardfleet
                  fish/vendor_completions.d/shardfleet.fish)
  foreach(shell path IN ZIP_LISTS shells completions)
    cmake_path(GET path PARENT_PATH directory)
    cmake_path(GET path FILENAME name)
    install(CODE "execute_process(COMMAND \"$<TARGET_FILE:shardfleet>\" completion ${shell}
      OUTPUT_FILE \"${PROJECT_BINARY_DIR}/completion.${shell}\" COMMAND_ERROR_IS_FATAL ANY)")
    install(FILES ${PROJECT_BINARY_DIR}/completion.${shell}
            DESTINATION ${CMAKE_INSTALL_DATADIR}/${directory} RENAME ${name})
  endforeach()
endif()

# The two libraries are exported apart, because only the static one needs the dependencies'
# development packages.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/shardfleet)
foreach(form shared static)
  install(TARGETS shardfleet_${form} EXPORT shardfleet-${form}
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT shardfleet-${form} NAMESPACE shardfleet:: DESTINATION ${package_dir})
endforeach()
write_basic_package_version_file(shardfleet-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/shardfleet-config.cmake cmake/Dependencies.cmake
        ${PROJECT_BINARY_DIR}/shardfleet-config-version.cmake DESTINATION ${package_dir})

# The pkg-config file finds its prefix from its own place, so an unpacked tarball works anywhere.
file(RELATIVE_PATH pc_to_includedir
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN SHARDFLEET_DEPS_LIBRARIES " -l" pc_private_libraries)
configure_file(cmake/shardfleet.pc.in shardfleet.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/shardfleet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The shardfleet project")
set(CPACK_PACKAGE_DESCRIPTION "The shardfleet program, and the C library with its headers.")
set(CPACK_PACKAGE_FILE_NAME shardfleet-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
include(CPack)
