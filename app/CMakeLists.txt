find_package(CLI11 2.1 REQUIRED)

add_executable(layerlane-cli
    cli/advise_command.cpp cli/quality_command.cpp
    cli/api_command.cpp cli/chat_command.cpp cli/chat_input.cpp cli/conversation.cpp cli/prompt_progress.cpp
    cli/check_command.cpp cli/destinations.cpp cli/inspect_command.cpp cli/interruption.cpp cli/job.cpp cli/main.cpp
    cli/options.cpp cli/plan_command.cpp cli/run_command.cpp cli/save_command.cpp cli/terminal.cpp)
target_link_libraries(layerlane-cli PRIVATE layerlane_engine CLI11::CLI11)
target_precompile_headers(layerlane-cli REUSE_FROM layerlane_device)
# CLI11 is slow to compile and needs no LibTorch, so it goes in parallel with the rest.
set_source_files_properties(cli/options.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
# One batch, since each reads LibTorch's headers.
set_target_properties(layerlane-cli PROPERTIES UNITY_BUILD_BATCH_SIZE 16)

set(line_editor cli/line_editor_windows.cpp)
if(NOT WIN32)
    set(line_editor cli/line_editor_linux.cpp)
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET GLOBAL libedit)
    target_link_libraries(layerlane-cli PRIVATE PkgConfig::LIBEDIT)
endif()
target_sources(layerlane-cli PRIVATE ${line_editor})
set_source_files_properties(${line_editor} PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

if(LAYERLANE_WINDOW)
    add_executable(layerlane WIN32 window_main.cpp)
    target_link_libraries(layerlane PRIVATE layerlane_ui)
endif()
