# Finds LibTorch in LIBTORCH_DIR (a CMake or environment variable), or where CMake usually looks.
#
# LibTorch::cpu links c10 and torch_cpu alone. LibTorch's own CMake package would link the CUDA half too, and
# with it gigabytes of libraries that a machine without a GPU does not need; that half is loaded on demand.
#
# LibTorch::cudart exists if this LibTorch has a CUDA half and the CUDA runtime is found.

set(LIBTORCH_DIR "$ENV{LIBTORCH_DIR}" CACHE PATH "The folder that holds LibTorch's include and lib folders")

find_path(LibTorch_INCLUDE_DIR ATen/ATen.h HINTS ${LIBTORCH_DIR}/include NO_CACHE)
find_library(LibTorch_CPU_LIBRARY torch_cpu HINTS ${LIBTORCH_DIR}/lib NO_CACHE)
find_library(LibTorch_C10_LIBRARY c10 HINTS ${LIBTORCH_DIR}/lib NO_CACHE)

set(version_header ${LibTorch_INCLUDE_DIR}/torch/headeronly/version.h)
if(EXISTS ${version_header})
    file(STRINGS ${version_header} version_lines REGEX "define TORCH_VERSION_(MAJOR|MINOR|PATCH) ")
    string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
    list(JOIN version_parts . LibTorch_VERSION)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
    REQUIRED_VARS LibTorch_CPU_LIBRARY LibTorch_C10_LIBRARY LibTorch_INCLUDE_DIR LibTorch_VERSION
    VERSION_VAR LibTorch_VERSION
    REASON_FAILURE_MESSAGE "Set LIBTORCH_DIR to LibTorch 2.11 or newer, or use ./run, which downloads it.")
if(NOT LibTorch_FOUND OR TARGET LibTorch::cpu)
    return()
endif()

add_library(LibTorch::cpu INTERFACE IMPORTED GLOBAL)
target_include_directories(LibTorch::cpu INTERFACE ${LibTorch_INCLUDE_DIR})
target_link_libraries(LibTorch::cpu INTERFACE ${LibTorch_CPU_LIBRARY} ${LibTorch_C10_LIBRARY})
if(MINGW)
    # With assertions on, its headers expect glibc's __assert_fail of every compiler but MSVC.
    target_compile_definitions(LibTorch::cpu INTERFACE NDEBUG)
endif()

get_filename_component(library_dir ${LibTorch_CPU_LIBRARY} DIRECTORY)
find_library(LibTorch_CUDA_LIBRARY torch_cuda PATHS ${library_dir} NO_DEFAULT_PATH NO_CACHE)
if(NOT LibTorch_CUDA_LIBRARY)
    return()
endif()

# The runtime that lies beside a wheel is the one that its LibTorch loads, so prefer it to the Toolkit's.
# CUDA 13's wheels share one folder, while each of CUDA 12's has its own.
get_filename_component(wheel_cuda ${library_dir}/../../nvidia ABSOLUTE)
find_file(wheel_cudart NAMES libcudart.so.13 libcudart.so.12 cudart.lib PATHS ${wheel_cuda}
    PATH_SUFFIXES cu13/lib cu13/lib/x64 cuda_runtime/lib cuda_runtime/lib/x64 NO_DEFAULT_PATH NO_CACHE)
find_path(wheel_runtime_headers cuda_runtime_api.h PATHS ${wheel_cuda}
    PATH_SUFFIXES cu13/include cuda_runtime/include NO_DEFAULT_PATH NO_CACHE)
find_path(wheel_compiler_headers crt/host_defines.h PATHS ${wheel_cuda}
    PATH_SUFFIXES cu13/include cuda_nvcc/include NO_DEFAULT_PATH NO_CACHE)
if(wheel_cudart AND wheel_runtime_headers AND wheel_compiler_headers)
    add_library(LibTorch::cudart INTERFACE IMPORTED GLOBAL)
    target_include_directories(LibTorch::cudart INTERFACE ${wheel_runtime_headers} ${wheel_compiler_headers})
    target_link_libraries(LibTorch::cudart INTERFACE ${wheel_cudart})
else()
    find_package(CUDAToolkit QUIET)
    if(CUDAToolkit_FOUND)
        add_library(LibTorch::cudart INTERFACE IMPORTED GLOBAL)
        target_link_libraries(LibTorch::cudart INTERFACE CUDA::cudart)
    elseif(NOT LibTorch_FIND_QUIETLY)
        message(WARNING "This LibTorch supports CUDA, but the CUDA Toolkit was not found: GPUs will not be used.")
    endif()
endif()
