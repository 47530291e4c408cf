# The files that the programs load by name, which no import table reveals.

# The CUDA half loads many of its libraries so, and therefore all go along, apart from Python's.
file(GLOB LAYERLANE_LIBTORCH_DLLS ${LIBTORCH_DIR}/lib/*.dll)
list(FILTER LAYERLANE_LIBTORCH_DLLS EXCLUDE REGEX "/(shm|torch_python)[.]dll$")

if(LAYERLANE_WINDOW)
    find_package(Qt6 REQUIRED COMPONENTS Gui)
    get_target_property(LAYERLANE_QT_PLATFORM Qt6::QWindowsIntegrationPlugin LOCATION_${CMAKE_BUILD_TYPE})
    get_target_property(LAYERLANE_QT_TEST_PLATFORM Qt6::QOffscreenIntegrationPlugin LOCATION_${CMAKE_BUILD_TYPE})
endif()
