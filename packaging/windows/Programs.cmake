# What makes the programs in the build folder run on Windows. Included last, once all targets exist.

enable_language(RC)

function(layerlane_prepare_programs directory)
    set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
    get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
        get_target_property(type ${target} TYPE)
        if(NOT type STREQUAL EXECUTABLE)
            continue()
        endif()
        configure_file(${folder}/program.rc.in resources/${target}.rc @ONLY)
        target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/resources/${target}.rc)
        # The parsers' limits on nesting count on Linux's 8 MiB of stack, and Windows gives 1.
        if(MSVC)
            target_link_options(${target} PRIVATE /MANIFEST:NO /STACK:8388608)
        else()
            target_link_options(${target} PRIVATE LINKER:--stack,8388608)
        endif()
    endforeach()
    get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
    foreach(child IN LISTS children)
        layerlane_prepare_programs(${child})
    endforeach()
endfunction()

# By hard links where possible, since LibTorch with CUDA is gigabytes.
function(layerlane_place_beside_programs subfolder)
    file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${subfolder})
    foreach(library IN LISTS ARGN)
        cmake_path(GET library FILENAME name)
        file(CREATE_LINK ${library} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${subfolder}/${name} COPY_ON_ERROR)
    endforeach()
endfunction()

layerlane_prepare_programs(${PROJECT_SOURCE_DIR})

# Windows has no run-time search path. vcpkg copies its own libraries, but neither LibTorch's nor Qt's plugins.
include(${CMAKE_CURRENT_LIST_DIR}/RuntimeFiles.cmake)
layerlane_place_beside_programs(. ${LAYERLANE_LIBTORCH_DLLS})
layerlane_place_beside_programs(platforms ${LAYERLANE_QT_PLATFORM} ${LAYERLANE_QT_TEST_PLATFORM})
