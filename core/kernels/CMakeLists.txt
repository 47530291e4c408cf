layerlane_library(kernels
    SOURCES dot_product.cpp fused_attention.cpp product.cpp rows.cpp simd.cpp sum_of_rows.cpp threads.cpp
            token_attention.cpp
    PUBLIC layerlane_device hwy::hwy
    PRIVATE "$<BUILD_INTERFACE:${LAYERLANE_OPENMP_RUNTIME}>" $<INSTALL_INTERFACE:Layerlane::openmp>)
set_source_files_properties(simd.cpp PROPERTIES COMPILE_DEFINITIONS ${LAYERLANE_SIMD_TARGETS})
set_source_files_properties(threads.cpp PROPERTIES COMPILE_OPTIONS ${OpenMP_CXX_FLAGS})
set_source_files_properties(simd.cpp threads.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
