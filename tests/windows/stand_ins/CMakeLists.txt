# The real packaging rules, around the stand-ins that check_packages.sh has made beside this file.
cmake_minimum_required(VERSION 3.25)
project(Layerlane VERSION 0.0.1 LANGUAGES C)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(LAYERLANE_WINDOW ON)
set(LIBTORCH_DIR ${PROJECT_SOURCE_DIR}/wheels/torch)
set(VCPKG_INSTALLED_DIR ${PROJECT_SOURCE_DIR})
set(VCPKG_TARGET_TRIPLET ports)
set(Qt6_DIR ${PROJECT_SOURCE_DIR})
foreach(platform Windows Offscreen)
    string(TOLOWER q${platform}.dll name)
    add_library(Qt6::Q${platform}IntegrationPlugin MODULE IMPORTED)
    set_property(TARGET Qt6::Q${platform}IntegrationPlugin PROPERTY IMPORTED_LOCATION ${PROJECT_SOURCE_DIR}/ports/${name})
endforeach()

add_link_options(-nostdlib LINKER:--entry,start)
link_directories(ports/bin)
add_executable(layerlane-cli cli.c)
target_link_libraries(layerlane-cli PRIVATE for_both)
add_executable(layerlane window.c)
target_link_libraries(layerlane PRIVATE for_both for_window)

install(CODE [[
    set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM windows+pe)
    set(CMAKE_GET_RUNTIME_DEPENDENCIES_TOOL objdump)
    set(CMAKE_GET_RUNTIME_DEPENDENCIES_COMMAND x86_64-w64-mingw32-objdump)]]
    ALL_COMPONENTS)
include(packaging/cmake/Packaging.cmake)
include(packaging/windows/Programs.cmake)
