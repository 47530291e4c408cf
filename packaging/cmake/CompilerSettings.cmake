# Settings for every target of this project.

if(MSVC)
    # Unity files have more sections than an ordinary object file holds.
    add_compile_options(/W4 /utf-8 /permissive- /Zc:__cplusplus /Zc:preprocessor /bigobj /external:W0)
    add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
else()
    # Options structs rely on members left out of a braced list taking their defaults.
    add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                        -Wno-missing-field-initializers)
endif()
if(WIN32)
    add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN _WIN32_WINNT=0x0A00)
endif()
if(MINGW)
    add_compile_options(-Wa,-mbig-obj)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 reports overlapping copies inside std::string where there are none (GCC bug 105329).
    add_compile_options(-Wno-restrict)
endif()
set(CMAKE_COMPILE_WARNING_AS_ERROR ${LAYERLANE_WERROR})
add_compile_definitions(LAYERLANE_VERSION="${PROJECT_VERSION}")

# Two of Highway's instruction sets lengthen the build and add nothing that our kernels use.
set(LAYERLANE_SIMD_TARGETS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL)")

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER AND NOT MSVC)
    # Without this sloppiness, ccache caches nothing that uses a precompiled header.
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
        CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE_PROGRAM})
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
        add_compile_options(-fpch-preprocess)
    endif()
endif()
