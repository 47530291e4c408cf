find_package(Qt6 6.4 REQUIRED COMPONENTS Network Test)

add_library(layerlane_testing STATIC support/fake_hub.cpp support/http_client.cpp support/testing.cpp
    support/system_faults_$<IF:$<BOOL:${WIN32}>,windows,linux>.cpp)
if(NOT WIN32)
    target_sources(layerlane_testing PRIVATE support/computers.cpp support/ssh_server.cpp)
endif()
target_link_libraries(layerlane_testing PUBLIC layerlane_base Qt6::Network Qt6::Test)
target_compile_definitions(layerlane_testing PRIVATE LAYERLANE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# Suites run side by side, unless they would share a real GPU's memory, or the window's data folder on Windows.
find_program(LAYERLANE_NVIDIA_SMI nvidia-smi NO_CACHE)
if(LAYERLANE_NVIDIA_SMI)
    list(APPEND folders_that_take_turns engine)
endif()
if(WIN32)
    list(APPEND folders_that_take_turns ui)
endif()

# One executable for each folder, and one CTest test for each suite: "dispatch/simulated_gpu" is the class
# SimulatedGpuTest in dispatch/simulated_gpu_test.cpp.
function(layerlane_tests folder)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SUITES;SOURCES;LIBRARIES")
    add_executable(${folder}_tests ${arg_SOURCES})
    set_target_properties(${folder}_tests PROPERTIES AUTOMOC ON UNITY_BUILD_BATCH_SIZE 10)
    target_link_libraries(${folder}_tests PRIVATE layerlane_testing ${arg_LIBRARIES})
    foreach(suite IN LISTS arg_SUITES)
        target_sources(${folder}_tests PRIVATE ${folder}/${suite}_test.cpp)
        cmake_path(GET suite FILENAME name)
        string(REPLACE _ ";" words ${name})
        set(class "")
        foreach(word IN LISTS words ITEMS test)
            string(SUBSTRING ${word} 0 1 initial)
            string(SUBSTRING ${word} 1 -1 rest)
            string(TOUPPER ${initial} initial)
            string(APPEND class ${initial}${rest})
        endforeach()
        add_test(NAME ${class} COMMAND ${folder}_tests ${class})
        if(folder IN_LIST folders_that_take_turns)
            set_tests_properties(${class} PROPERTIES RESOURCE_LOCK ${folder})
        endif()
    endforeach()
    # Optimising test code costs minutes of build and gains nothing.
    target_compile_options(${folder}_tests PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>)
endfunction()

if(NOT WIN32)
    set(linux_core_suites control_groups)
    set(linux_engine_suites hosts/host_copies hosts/host_faults hosts/hosts hosts/processes hosts/strays)
    set(linux_engine_sources engine/hosts/hosts_suite.h)
    # A sanitizer's own memory would be taken for the program's.
    if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
        list(APPEND linux_engine_suites running/resident_memory)
    endif()
endif()

layerlane_tests(core
    SUITES base chat checkpoint checkpoint_formats gguf_config gguf_tokenizer graph_reader hub media parser_properties
            plan platform prediction project project_update protocol quantisation shared_cache stored_types tensor_cache
            tokenizer typed_input view ${linux_core_suites}
            api pacing reply turns
            advice dormant_plan hosts_plan inferred large_mixture llama_cpp_plan
    SOURCES fuzz/conversation_targets.cpp fuzz/targets.cpp support/main.cpp
    LIBRARIES layerlane_api layerlane_checkpoint layerlane_inputs layerlane_generation layerlane_graph layerlane_report)
add_executable(platform_probe core/platform_probe.cpp)
target_link_libraries(platform_probe PRIVATE layerlane_base)
add_dependencies(core_tests platform_probe)

layerlane_tests(engine
    SUITES dispatch/alignment dispatch/attention dispatch/cuda dispatch/dispatch dispatch/hooks
           dispatch/kernels dispatch/recurrence
           dispatch/placement dispatch/precision dispatch/prefetcher dispatch/quantising dispatch/simulated_gpu
           dispatch/streaming
           gpu/gpu_compiler gpu/gpu_launches gpu/gpu_layers gpu/gpu_products
           models/adapter models/config_keys models/experts models/fuse models/generation models/graphs models/heads
           models/models models/opening models/quantised
           models/quantised_families models/real_models models/save models/side_files
           models/t5_half models/tasks models/gguf_models models/recent_families models/wrappers models/streams
           planning/export planning/fit planning/maps planning/planner planning/quality
           running/command_line running/engine running/run running/run_files running/typed_flags running/conversation
           running/long_prompts ${linux_engine_suites}
           speedups/drafts speedups/expert_cache speedups/packed_kernels speedups/packing speedups/prompts_on_gpu
           speedups/speedup_planning
    SOURCES engine/support.cpp support/main.cpp ${linux_engine_sources}
    LIBRARIES layerlane_engine)
# Qt's "slots" is a name in LibTorch's headers.
target_compile_definitions(engine_tests PRIVATE QT_NO_KEYWORDS ${LAYERLANE_SIMD_TARGETS})
add_dependencies(engine_tests layerlane-cli)
# moc needs nothing from LibTorch's headers, and takes far longer than the compiler to read them.
if(NOT WIN32)
    get_target_property(moc Qt6::moc LOCATION)
    set(quick_moc ${CMAKE_CURRENT_BINARY_DIR}/moc_without_libtorch)
    file(CONFIGURE OUTPUT ${quick_moc} @ONLY CONTENT [[#!/bin/sh
for word; do
    shift
    case $word in -I*) [ -d "${word#-I}/ATen" ] && continue ;; esac
    set -- "$@" "$word"
done
exec "@moc@" "$@"
]])
    file(CHMOD ${quick_moc} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set_target_properties(engine_tests PROPERTIES AUTOMOC_EXECUTABLE ${quick_moc})
endif()

if(LAYERLANE_WINDOW)
    include(ui/suites.cmake)
endif()

include(gpu/host_kernels.cmake)
include(gpu/kit.cmake)
include(gpu/stand_in.cmake)

# Part of ./run bench.
add_executable(planner_bench bench/planner_bench.cpp)
target_link_libraries(planner_bench PRIVATE layerlane_report)
add_executable(tokenizer_bench bench/tokenizer_bench.cpp)
target_link_libraries(tokenizer_bench PRIVATE layerlane_checkpoint layerlane_inputs)

# The library's example is compiled straight out of its manual page.
set(manual ${PROJECT_SOURCE_DIR}/docs/library.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} page)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${page}")
file(CONFIGURE OUTPUT library_example.cpp CONTENT "@CMAKE_MATCH_1@" @ONLY)
add_executable(library_example ${CMAKE_CURRENT_BINARY_DIR}/library_example.cpp)
target_link_libraries(library_example PRIVATE Layerlane::hooks)
target_precompile_headers(library_example REUSE_FROM layerlane_device)
add_test(NAME LibraryExample COMMAND library_example)
if(PROJECT_IS_TOP_LEVEL AND NOT WIN32 AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
    add_test(NAME Installed COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DMANUAL=${manual}
        "-DGENERATOR=${CMAKE_GENERATOR}" -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/installed
        -P ${CMAKE_CURRENT_SOURCE_DIR}/packaging/installed.cmake)
endif()
