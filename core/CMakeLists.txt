find_package(nlohmann_json 3.11 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
find_package(LibTorch 2.11 REQUIRED)
find_package(hwy 1.0.3 CONFIG REQUIRED)
find_package(OpenMP REQUIRED)
# LibTorch's threads are to be ours too, so its own copy of the runtime comes first.
find_library(LAYERLANE_OPENMP_RUNTIME libgomp.so.1 PATHS ${LIBTORCH_DIR}/lib NO_DEFAULT_PATH NO_CACHE)
if(NOT LAYERLANE_OPENMP_RUNTIME)
    set(LAYERLANE_OPENMP_RUNTIME ${OpenMP_CXX_LIBRARIES})
endif()

# Each folder is a library that links only what it may use.
function(layerlane_library folder)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
    list(TRANSFORM arg_SOURCES PREPEND ${folder}/)
    add_library(layerlane_${folder} STATIC ${arg_SOURCES})
    target_link_libraries(layerlane_${folder} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
    set_target_properties(layerlane_${folder} PROPERTIES UNITY_BUILD_BATCH_SIZE 16)
endfunction()

# Without LibTorch. The window links these.

layerlane_library(base
    SOURCES dtype.cpp json.cpp json_view.cpp log.cpp strings.cpp units.cpp
            ../platform/console_linux.cpp ../platform/file.cpp ../platform/file_linux.cpp
            ../platform/system_linux.cpp ../platform/temporary_folder_linux.cpp
    PUBLIC nlohmann_json::nlohmann_json Threads::Threads
    PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(layerlane_base PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_features(layerlane_base PUBLIC cxx_std_20)

layerlane_library(checkpoint
    SOURCES http.cpp hub.cpp model_folder.cpp model_reference.cpp safetensors.cpp tensor_cache.cpp tensor_index.cpp
    PUBLIC layerlane_base
    PRIVATE CURL::libcurl)

layerlane_library(text
    SOURCES added_tokens.cpp bpe.cpp pattern.cpp stages.cpp tokenizer.cpp unicode.cpp
    PUBLIC layerlane_base
    PRIVATE PkgConfig::PCRE2 PkgConfig::UTF8PROC)

layerlane_library(plan
    SOURCES alignment.cpp cards.cpp device_map.cpp fit.cpp lane.cpp layout.cpp machine.cpp machine_description.cpp
            model_summary.cpp module_cost.cpp outline.cpp plan.cpp planner.cpp precision.cpp precision_rules.cpp
            prediction.cpp project.cpp python_literal.cpp rates.cpp staging.cpp stored_form.cpp workload.cpp
            working_memory.cpp
            exports/export.cpp exports/llama_cpp.cpp exports/transformers_map.cpp
            planners/accelerate_planner.cpp planners/fastest.cpp planners/lane_filler.cpp planners/units.cpp
    PUBLIC layerlane_checkpoint)

layerlane_library(profile
    SOURCES layer_series.cpp refinement.cpp run_profile.cpp run_result.cpp verdict.cpp
    PUBLIC layerlane_plan)

layerlane_library(protocol
    SOURCES messages.cpp
    PUBLIC layerlane_profile)

# With LibTorch.

layerlane_library(device
    SOURCES devices.cpp host_allocator.cpp memory.cpp out_of_memory.cpp
            simulated/backend.cpp simulated/kernels.cpp simulated/runtime.cpp
    PUBLIC layerlane_plan LibTorch::cpu)
if(TARGET LibTorch::cudart)
    target_sources(layerlane_device PRIVATE device/cuda_backend.cpp)
    target_link_libraries(layerlane_device PRIVATE LibTorch::cudart)
else()
    target_sources(layerlane_device PRIVATE device/cuda_absent.cpp)
endif()
target_precompile_headers(layerlane_device PRIVATE <ATen/ATen.h> <nlohmann/json.hpp>)

layerlane_library(kernels
    SOURCES dot_product.cpp product.cpp rows.cpp simd.cpp sum_of_rows.cpp threads.cpp token_attention.cpp
    PUBLIC layerlane_device hwy::hwy
    PRIVATE ${LAYERLANE_OPENMP_RUNTIME})


set_source_files_properties(kernels/simd.cpp PROPERTIES COMPILE_DEFINITIONS ${LAYERLANE_SIMD_TARGETS})
set_source_files_properties(kernels/threads.cpp PROPERTIES COMPILE_OPTIONS ${OpenMP_CXX_FLAGS})
set_source_files_properties(kernels/simd.cpp kernels/threads.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

layerlane_library(nn
    SOURCES dtypes.cpp hook.cpp hook_registry.cpp layers.cpp matrix_operations.cpp module.cpp outline_of.cpp value.cpp
            weight.cpp
    PUBLIC layerlane_kernels)

layerlane_library(dispatch
    SOURCES alignment_hook.cpp checkpoint_weights.cpp disk_rows.cpp disk_weight.cpp dispatcher.cpp lane_weights.cpp
            offload.cpp offload_folder.cpp prefetcher.cpp tensor_files.cpp uploader.cpp weight_source.cpp
            weight_streamer.cpp
    PUBLIC layerlane_nn)
target_include_directories(layerlane_dispatch PUBLIC include)
add_library(Layerlane::hooks ALIAS layerlane_dispatch)

layerlane_library(models
    SOURCES activation.cpp attention.cpp decoder.cpp families.cpp gpt2.cpp kv_cache.cpp llama.cpp rotary.cpp
    PUBLIC layerlane_nn)

layerlane_library(engine
    SOURCES calibration.cpp decoding.cpp demo_model.cpp engine.cpp event_writer.cpp model_files.cpp open_model.cpp
            profiler.cpp rate_probes.cpp run_inputs.cpp run_model.cpp server.cpp swap_watch.cpp timeline.cpp verify.cpp
    PUBLIC layerlane_dispatch layerlane_models layerlane_protocol layerlane_text)

foreach(folder kernels nn dispatch models engine)
    target_precompile_headers(layerlane_${folder} REUSE_FROM layerlane_device)
endforeach()
