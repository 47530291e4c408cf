# The programs that let the CUDA path be tested without a card. Tests that need them skip where they are not built.
if(WIN32 OR NOT TARGET LibTorch::cudart)
    return()
endif()

add_executable(stand_in_cli gpu/stand_in_cuda.cpp $<TARGET_OBJECTS:layerlane-cli>)
target_link_libraries(stand_in_cli PRIVATE layerlane_engine LibTorch::cudart PkgConfig::LIBEDIT)
target_link_options(stand_in_cli PRIVATE LINKER:--wrap=dlopen LINKER:--export-dynamic-symbol=nvml*)
target_precompile_headers(stand_in_cli REUSE_FROM layerlane_device)

find_library(LAYERLANE_C10_CUDA c10_cuda HINTS ${LIBTORCH_DIR}/lib NO_CACHE REQUIRED)
add_executable(allocator_probe gpu/allocator_probe.cpp)
target_include_directories(allocator_probe PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(allocator_probe PRIVATE ${LAYERLANE_C10_CUDA} LibTorch::cpu LibTorch::cudart)
target_compile_options(allocator_probe PRIVATE -O0)

add_dependencies(engine_tests allocator_probe stand_in_cli)
if(TARGET ui_tests)
    add_dependencies(ui_tests stand_in_cli)
endif()
