find_package(nlohmann_json 3.11 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(ZLIB 1.2.9 REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

# Each folder is a library that links only what it may use.
function(layerlane_library folder)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
    add_library(layerlane_${folder} STATIC ${arg_SOURCES})
    target_link_libraries(layerlane_${folder} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
    set_target_properties(layerlane_${folder} PROPERTIES UNITY_BUILD_BATCH_SIZE 16)
endfunction()

# Without LibTorch. The window links these.
foreach(folder base checkpoint text chat plan profile protocol view)
    add_subdirectory(${folder})
endforeach()
if(LAYERLANE_FUZZ)
    return()
endif()

find_package(LibTorch 2.11 REQUIRED)
find_package(hwy 1.0.3 CONFIG REQUIRED)
find_package(OpenMP REQUIRED)
# LibTorch's threads are to be ours too, so its own copy of the runtime comes first.
find_library(LAYERLANE_OPENMP_RUNTIME libgomp.so.1 PATHS ${LIBTORCH_DIR}/lib NO_DEFAULT_PATH NO_CACHE)
if(NOT LAYERLANE_OPENMP_RUNTIME)
    set(LAYERLANE_OPENMP_RUNTIME ${OpenMP_CXX_LIBRARIES})
endif()

add_subdirectory(device)
foreach(folder kernels nn dispatch models engine)
    add_subdirectory(${folder})
    target_precompile_headers(layerlane_${folder} REUSE_FROM layerlane_device)
endforeach()
