layerlane_library(kernels
    SOURCES fused_attention.cpp product.cpp rotation.cpp weight_rows.cpp
            cpu/dot_product.cpp cpu/simd.cpp cpu/sum_of_rows.cpp cpu/threads.cpp cpu/token_attention.cpp
            cpu/grid_search.cpp cpu/quantising.cpp
            cuda/compiler.cpp cuda/gpu_product.cpp cuda/loaded_kernel.cpp cuda/own_kernels.cpp
    PUBLIC layerlane_device hwy::hwy
    PRIVATE "$<BUILD_INTERFACE:${LAYERLANE_OPENMP_RUNTIME}>" $<INSTALL_INTERFACE:Layerlane::openmp>)
set_source_files_properties(cpu/simd.cpp PROPERTIES COMPILE_DEFINITIONS ${LAYERLANE_SIMD_TARGETS})
set_source_files_properties(cpu/threads.cpp PROPERTIES COMPILE_OPTIONS ${OpenMP_CXX_FLAGS})
set_source_files_properties(cpu/simd.cpp cpu/threads.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(cpu/grid_search.cpp PROPERTIES
    COMPILE_DEFINITIONS ${LAYERLANE_SIMD_TARGETS} SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

# The GPU kernels are compiled on the user's machine, so the program carries their source.
set(gpu_sources "")
foreach(name arguments.h card.cuh numbers.h product.h rotation.h widening.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cuda/source/${name})
    file(READ cuda/source/${name} text)
    string(APPEND gpu_sources "{\"core/kernels/cuda/source/${name}\", R\"source(${text})source\"},\n")
endforeach()
file(CONFIGURE OUTPUT gpu_sources.inc CONTENT "@gpu_sources@" @ONLY)
target_include_directories(layerlane_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
