# What is installed, in the components cli, window and library, and the packages made of them.

include(CMakePackageConfigHelpers)

set(LAYERLANE_DOC_FOLDER share/doc/layerlane)
install(TARGETS layerlane-cli DESTINATION bin COMPONENT cli)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION ${LAYERLANE_DOC_FOLDER} COMPONENT cli)
install(DIRECTORY packaging/LICENSES docs DESTINATION ${LAYERLANE_DOC_FOLDER} COMPONENT cli)
if(LAYERLANE_WINDOW)
    install(TARGETS layerlane DESTINATION bin COMPONENT window)
endif()

set(CPACK_PACKAGE_NAME layerlane)
set(CPACK_PACKAGE_VENDOR Layerlane)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Plan, run and profile a model across GPU, CPU and disk")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_THREADS 0)
if(WIN32)
    # Without the library, which there links only against the very builds that vcpkg made.
    include(${PROJECT_SOURCE_DIR}/packaging/windows/Packaging.cmake)
    include(CPack)
    return()
endif()
include(${PROJECT_SOURCE_DIR}/packaging/linux/Packaging.cmake)

get_property(libraries GLOBAL PROPERTY LAYERLANE_LIBRARIES)
set_target_properties(layerlane_dispatch PROPERTIES EXPORT_NAME hooks)
set_target_properties(layerlane_engine PROPERTIES EXPORT_NAME models)
install(TARGETS ${libraries} EXPORT Layerlane DESTINATION lib/layerlane COMPONENT library)
install(DIRECTORY core/include/layerlane DESTINATION include COMPONENT library)
install(CODE "
    include([[${CMAKE_CURRENT_LIST_DIR}/InstallHeaders.cmake]])
    install_headers_included_by([[${PROJECT_SOURCE_DIR}/core/include/layerlane/layerlane.h]] [[${PROJECT_SOURCE_DIR}]]
                                \"\${CMAKE_INSTALL_PREFIX}/include/layerlane\")"
    COMPONENT library)

set(package_folder lib/cmake/Layerlane)
set(LAYERLANE_LINKS_CUDART OFF)
if(TARGET LibTorch::cudart)
    set(LAYERLANE_LINKS_CUDART ON)
endif()
get_directory_property(LibTorch_VERSION DIRECTORY core DEFINITION LibTorch_VERSION)
configure_package_config_file(packaging/cmake/LayerlaneConfig.cmake.in package/LayerlaneConfig.cmake
    INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(package/LayerlaneConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT Layerlane NAMESPACE Layerlane:: FILE LayerlaneTargets.cmake DESTINATION ${package_folder}
    COMPONENT library)
install(FILES packaging/cmake/FindLibTorch.cmake ${PROJECT_BINARY_DIR}/package/LayerlaneConfig.cmake
              ${PROJECT_BINARY_DIR}/package/LayerlaneConfigVersion.cmake
    DESTINATION ${package_folder} COMPONENT library)

include(CPack)
