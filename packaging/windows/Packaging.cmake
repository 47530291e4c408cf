# The zip and the installer: the two programs, with every library that they need beside them.
# Included just before CPack.

include(${CMAKE_CURRENT_LIST_DIR}/RuntimeFiles.cmake)

set(vcpkg_folder ${VCPKG_INSTALLED_DIR}/${VCPKG_TARGET_TRIPLET})
set(notices ${LAYERLANE_DOC_FOLDER}/third-party)

set(CPACK_COMPONENTS_ALL cli)
set(CPACK_COMPONENT_CLI_DISPLAY_NAME "Engine and command line")
set(CPACK_COMPONENT_CLI_REQUIRED ON)

install(FILES ${LAYERLANE_LIBTORCH_DLLS} DESTINATION bin COMPONENT cli)
set(CMAKE_INSTALL_SYSTEM_RUNTIME_COMPONENT cli)
include(InstallRequiredSystemLibraries)

install(CODE "
    include([[${CMAKE_CURRENT_LIST_DIR}/NeededLibraries.cmake]])
    set(library_folders [[${CMAKE_RUNTIME_OUTPUT_DIRECTORY};${vcpkg_folder}/bin]])
    set(libtorch_libraries [[${LAYERLANE_LIBTORCH_DLLS}]])"
    ALL_COMPONENTS)
install(CODE [[install_needed_libraries(OF "$<TARGET_FILE:layerlane-cli>")]] COMPONENT cli)

if(LAYERLANE_WINDOW)
    list(APPEND CPACK_COMPONENTS_ALL window)
    set(CPACK_COMPONENT_WINDOW_DISPLAY_NAME Window)
    install(FILES ${LAYERLANE_QT_PLATFORM} DESTINATION bin/platforms COMPONENT window)
    install(CODE "install_needed_libraries(OF [[$<TARGET_FILE:layerlane>]] [[${LAYERLANE_QT_PLATFORM}]]
                                           EXCEPT [[$<TARGET_FILE:layerlane-cli>]])"
        COMPONENT window)
endif()

# Each notice goes into a folder named after its vcpkg port or its wheel.
file(GLOB port_notices ${vcpkg_folder}/share/*/copyright)
file(GLOB_RECURSE wheel_notices ${LIBTORCH_DIR}/../torch-*.dist-info/* ${LIBTORCH_DIR}/../nvidia_*.dist-info/*)
list(FILTER wheel_notices INCLUDE REGEX "/(LICENSE|License|NOTICE)[^/]*$")
foreach(notice IN LISTS port_notices wheel_notices)
    string(REGEX REPLACE "([.]dist-info(/licenses)?)?/[^/]+$" "" owner ${notice})
    cmake_path(GET owner FILENAME owner)
    install(FILES ${notice} DESTINATION ${notices}/${owner} COMPONENT cli)
endforeach()

set(CPACK_GENERATOR ZIP)
set(CPACK_PACKAGE_FILE_NAME layerlane-${PROJECT_VERSION}-windows-x64)

find_program(LAYERLANE_MAKENSIS makensis PATHS "$ENV{ProgramFiles\(x86\)}/NSIS" NO_CACHE)
if(TARGET LibTorch::cudart)
    # NSIS cannot make an installer of over 2 GB, so there is only the zip.
    string(APPEND CPACK_PACKAGE_FILE_NAME -cuda)
elseif(LAYERLANE_MAKENSIS)
    list(APPEND CPACK_GENERATOR NSIS)
else()
    message(STATUS "NSIS was not found, so packaging makes a zip and no installer.")
endif()

set(CPACK_PACKAGE_INSTALL_DIRECTORY Layerlane)
set(CPACK_PACKAGE_INSTALL_REGISTRY_KEY Layerlane)
set(CPACK_NSIS_PACKAGE_NAME Layerlane)
set(CPACK_NSIS_DISPLAY_NAME Layerlane)
set(CPACK_NSIS_INSTALL_ROOT $PROGRAMFILES64)
set(CPACK_NSIS_MUI_ICON ${PROJECT_SOURCE_DIR}/resources/icons/layerlane.ico)
set(CPACK_NSIS_INSTALLED_ICON_NAME [[bin\layerlane-cli.exe]])
set(CPACK_NSIS_MANIFEST_DPI_AWARE ON)
set(CPACK_NSIS_ENABLE_UNINSTALL_BEFORE_INSTALL ON)
set(CPACK_NSIS_MODIFY_PATH ON)
file(READ ${CMAKE_CURRENT_LIST_DIR}/register.nsh CPACK_NSIS_EXTRA_INSTALL_COMMANDS)
file(READ ${CMAKE_CURRENT_LIST_DIR}/unregister.nsh CPACK_NSIS_EXTRA_UNINSTALL_COMMANDS)
set(CPACK_NSIS_CREATE_ICONS_EXTRA [[
    IfFileExists "$INSTDIR\bin\layerlane.exe" 0 +2
    CreateShortCut "$SMPROGRAMS\$STARTMENU_FOLDER\Layerlane.lnk" "$INSTDIR\bin\layerlane.exe"]])
set(CPACK_NSIS_DELETE_ICONS_EXTRA [[Delete "$SMPROGRAMS\$MUI_TEMP\Layerlane.lnk"]])
