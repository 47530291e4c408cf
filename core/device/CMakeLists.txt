layerlane_library(device
    SOURCES devices.cpp failure.cpp host_allocator.cpp memory.cpp out_of_memory.cpp peer_links.cpp
            cuda/libraries.cpp cuda/nvml.cpp cuda/requirements.cpp
            simulated/backend.cpp simulated/kernels.cpp simulated/runtime.cpp
    PUBLIC layerlane_plan LibTorch::cpu)
if(TARGET LibTorch::cudart)
    target_sources(layerlane_device PRIVATE cuda/backend.cpp cuda/start.cpp)
    target_link_libraries(layerlane_device PRIVATE LibTorch::cudart)
else()
    target_sources(layerlane_device PRIVATE cuda/absent.cpp)
endif()
target_precompile_headers(layerlane_device PRIVATE <ATen/ATen.h> <nlohmann/json.hpp>)
