# The GPU kernels, compiled for the CPU. engine_tests has them as they are. Two more programs share its objects: in one
# the kernels are under AddressSanitizer, and in the other they also have a planted fault that it must catch.
function(layerlane_host_kernels name)
    add_library(${name} OBJECT gpu/host_kernels.cpp)
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
    set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
    target_compile_options(${name} PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>)
endfunction()

layerlane_host_kernels(host_kernels)
# Optimised, since it switches threads millions of times.
add_library(host_threads STATIC gpu/host_threads.cpp)
target_link_libraries(host_threads PRIVATE layerlane_base LibTorch::cpu)
target_link_libraries(engine_tests PRIVATE host_kernels host_threads)
if(WIN32 OR CMAKE_CXX_FLAGS MATCHES -fsanitize)
    return()
endif()

# With an odd number of rows, this reads one too many, and throws the result away. No comparison could see that.
set(tiles core/kernels/cuda/source/tiles.h)
set(right "lesser(output, outputs - 1)")
file(READ ${PROJECT_SOURCE_DIR}/${tiles} source)
string(REPLACE ${right} "lesser(output, outputs)" faulty "${source}")
if(faulty STREQUAL source)
    message(FATAL_ERROR "${tiles} no longer has ${right}, so plant another fault.")
endif()
file(CONFIGURE OUTPUT planted/${tiles} CONTENT "@faulty@" @ONLY)

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
foreach(kind sanitized faulty)
    layerlane_host_kernels(${kind}_kernels)
    target_compile_options(${kind}_kernels PRIVATE ${sanitizers} -g1)
    add_executable(${kind}_kernel_tests $<TARGET_OBJECTS:${kind}_kernels> $<TARGET_OBJECTS:engine_tests>)
    target_link_libraries(${kind}_kernel_tests PRIVATE host_threads layerlane_testing layerlane_engine)
    target_link_options(${kind}_kernel_tests PRIVATE ${sanitizers})
    add_dependencies(${kind}_kernel_tests engine_tests)
endforeach()
target_include_directories(faulty_kernels BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/planted)

add_test(NAME GpuProductsSanitized COMMAND sanitized_kernel_tests GpuProductsTest)
add_test(NAME GpuLayersSanitized COMMAND sanitized_kernel_tests GpuLayersTest)
add_test(NAME PlantedKernelFault COMMAND faulty_kernel_tests GpuProductsTest productsAreRightAtAwkwardSizes)
set_tests_properties(PlantedKernelFault PROPERTIES PASS_REGULAR_EXPRESSION "AddressSanitizer: heap-buffer-overflow")
# CUDA and AddressSanitizer want the same addresses.
set_tests_properties(GpuProductsSanitized GpuLayersSanitized PlantedKernelFault PROPERTIES
    ENVIRONMENT "ASAN_OPTIONS=detect_leaks=0;LAYERLANE_TEST_GPUS=simulated;CUDA_VISIBLE_DEVICES=-1")
