layerlane_library(kernels
    SOURCES attending.cpp block_steps.cpp fused_attention.cpp masked_attention.cpp packing.cpp product.cpp
            recurrence.cpp rotation.cpp routing.cpp single_steps.cpp weight_rows.cpp
            cpu/attention.cpp cpu/attention_loops.cpp cpu/packed_loops.cpp cpu/recurrence.cpp cpu/recurrence_loops.cpp
            cpu/dot_product.cpp cpu/grid_search.cpp cpu/product_output.cpp cpu/quantising.cpp cpu/rounded_product.cpp
            cpu/simd.cpp cpu/sum_of_rows.cpp cpu/threads.cpp cpu/tile_decoding.cpp cpu/vector_steps.cpp
            cuda/compiler.cpp cuda/gated_product.cpp cuda/gpu_product.cpp cuda/heads_call.cpp cuda/loaded_kernel.cpp
            cuda/own_kernels.cpp cuda/recurrent_calls.cpp cuda/resident_experts.cpp cuda/token_attention.cpp
    PUBLIC layerlane_device hwy::hwy
    PRIVATE "$<BUILD_INTERFACE:${LAYERLANE_OPENMP_RUNTIME}>" $<INSTALL_INTERFACE:Layerlane::openmp>)
set_source_files_properties(cpu/attention_loops.cpp cpu/grid_search.cpp cpu/packed_loops.cpp cpu/recurrence_loops.cpp
    cpu/simd.cpp cpu/vector_steps.cpp PROPERTIES
    COMPILE_DEFINITIONS ${LAYERLANE_SIMD_TARGETS} SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(cpu/threads.cpp PROPERTIES
    COMPILE_OPTIONS ${OpenMP_CXX_FLAGS} SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    set(block_kernels cpu/blocks/avx2.cpp cpu/blocks/avx512.cpp cpu/blocks/grouped_avx2.cpp)
    target_sources(layerlane_kernels PRIVATE ${block_kernels})
    set_source_files_properties(${block_kernels} PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
        # GCC 12 finds fault with its own AVX-512 header (GCC bug 105593).
        set_source_files_properties(cpu/blocks/avx512.cpp PROPERTIES
            COMPILE_OPTIONS "-Wno-uninitialized;-Wno-maybe-uninitialized")
    endif()
endif()

# The GPU kernels are compiled on the user's machine, so the program carries their source.
file(GLOB shared_sources RELATIVE ${PROJECT_SOURCE_DIR} codecs/* cuda/source/* ${PROJECT_SOURCE_DIR}/core/base/encoding.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS codecs cuda/source)
set(texts "")
set(entries "")
foreach(path IN LISTS shared_sources)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
    string(MAKE_C_IDENTIFIER ${path} name)
    layerlane_characters_of(${PROJECT_SOURCE_DIR}/${path} characters)
    string(APPEND texts "constexpr char ${name}[]{${characters} 0};\n")
    string(APPEND entries "SourceFile{\"${path}\", ${name}},\n")
endforeach()
file(CONFIGURE OUTPUT gpu_sources.inc CONTENT "@texts@constexpr std::array sourceFiles{\n@entries@};\n" @ONLY)
target_include_directories(layerlane_kernels SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
