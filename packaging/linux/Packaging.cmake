# Debian packages, which use the system's libraries, and an archive, which brings its own.

set(here ${CMAKE_CURRENT_LIST_DIR})
set(system_folder lib/layerlane/system)

# The wheels' layout is kept, since that is where LibTorch looks for the CUDA libraries.
cmake_path(GET LIBTORCH_DIR PARENT_PATH wheels)
file(GLOB notices RELATIVE "${wheels}" "${wheels}/notices/*")
if(notices)
    cmake_path(GET wheels FILENAME name)
    set(LAYERLANE_LIBTORCH_FOLDER lib/layerlane/${name})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/layerlane)
    file(CREATE_LINK ${wheels} ${PROJECT_BINARY_DIR}/${LAYERLANE_LIBTORCH_FOLDER} SYMBOLIC)
    foreach(library torch/lib/libc10.so torch/lib/libgomp.so.1 torch/lib/libtorch_cpu.so
                    nvidia/cu13/lib/libcudart.so.13 nvidia/cu13/lib/libcupti.so.13)
        cmake_path(GET library PARENT_PATH folder)
        install(FILES ${wheels}/${library} DESTINATION ${LAYERLANE_LIBTORCH_FOLDER}/${folder} COMPONENT cli)
    endforeach()
    install(DIRECTORY ${LIBTORCH_DIR}/include DESTINATION ${LAYERLANE_LIBTORCH_FOLDER}/torch COMPONENT library)
    install(DIRECTORY ${wheels}/notices DESTINATION ${LAYERLANE_DOC_FOLDER} COMPONENT cli)

    file(STRINGS packaging/libtorch.txt torch_pin REGEX ^torch==)
    file(READ packaging/libtorch-cuda.txt cuda_pins)
    file(CONFIGURE OUTPUT package/cuda.txt CONTENT "${cuda_pins}${torch_pin}\n")
    configure_file(${here}/layerlane-get-cuda.sh package/layerlane-get-cuda @ONLY)
    install(PROGRAMS ${PROJECT_BINARY_DIR}/package/layerlane-get-cuda DESTINATION bin COMPONENT cli)
    install(FILES packaging/wheels.sh ${PROJECT_BINARY_DIR}/package/cuda.txt DESTINATION lib/layerlane COMPONENT cli)
    configure_file(${here}/postrm.sh package/postrm @ONLY FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(CPACK_DEBIAN_CLI_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/package/postrm)
    set(torch_folders ${LAYERLANE_LIBTORCH_FOLDER}/torch/lib ${LAYERLANE_LIBTORCH_FOLDER}/nvidia/cu13/lib)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${LIBTORCH_DIR}/lib ${wheels}/nvidia/cu13/lib)
else()
    # A LibTorch of the user's own stays where it is.
    set_target_properties(layerlane-cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# These libraries are headers that are compiled into the programs, so every package carries their notices.
foreach(package libcli11-dev libkissfft-dev nlohmann-json3-dev)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION ${LAYERLANE_DOC_FOLDER}/notices/${package}
        COMPONENT cli OPTIONAL)
endforeach()

function(layerlane_search_installed program)
    list(TRANSFORM ARGN PREPEND $ORIGIN/../)
    set_property(TARGET ${program} APPEND PROPERTY INSTALL_RPATH ${ARGN})
    # Otherwise CMake pads the path with empty entries, and the program seeks libraries in the current folder.
    set_target_properties(${program} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
    # The older kind of search path also holds for what those libraries load, and another PyTorch on
    # LD_LIBRARY_PATH cannot displace ours.
    target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
endfunction()

layerlane_search_installed(layerlane-cli ${torch_folders} ${system_folder})
if(LAYERLANE_WINDOW)
    layerlane_search_installed(layerlane ${system_folder})
    set_target_properties(layerlane PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(FILES ${here}/layerlane.desktop DESTINATION share/applications COMPONENT window)
    install(FILES resources/icons/layerlane.svg DESTINATION share/icons/hicolor/scalable/apps COMPONENT window)
    install(FILES ${here}/layerlane.xml DESTINATION share/mime/packages COMPONENT window)
endif()

set(CPACK_GENERATOR DEB TZST)
set(CPACK_PRE_BUILD_SCRIPTS ${here}/BundleLibraries.cmake)
set(CPACK_PACKAGE_FILE_NAME layerlane-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The Layerlane project")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(same_cli "layerlane-cli (= ${PROJECT_VERSION})")

set(CPACK_DEBIAN_CLI_PACKAGE_NAME layerlane-cli)
set(CPACK_DEBIAN_CLI_DESCRIPTION "The command line and the engine, with LibTorch. It needs no Qt.")
set(CPACK_DEBIAN_CLI_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_CLI_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_CLI_PACKAGE_SUGGESTS "python3-pip, unzip")

set(CPACK_DEBIAN_WINDOW_PACKAGE_NAME layerlane)
set(CPACK_DEBIAN_WINDOW_DESCRIPTION "The window: drag modules onto lanes, and watch time and memory by layer.")
set(CPACK_DEBIAN_WINDOW_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_WINDOW_PACKAGE_DEPENDS "${same_cli}, qt6-qpa-plugins, fonts-dejavu-core | fonts-noto-core")
set(CPACK_DEBIAN_WINDOW_PACKAGE_RECOMMENDS "openssh-client, qt6-wayland")

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME liblayerlane-dev)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "Hooks and dispatch for your own C++ modules, for CMake's find_package.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
string(JOIN ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS ${same_cli} libcurl4-openssl-dev libexif-dev libhwy-dev
    libicu-dev libpcre2-dev libsndfile1-dev libsoxr-dev libssl-dev libstb-dev libturbojpeg0-dev
    libutf8proc-dev libzip-dev pkgconf zlib1g-dev)
