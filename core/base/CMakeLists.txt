if(WIN32)
    set(platform_sources
        platform/windows/child_process_windows.cpp platform/windows/console_windows.cpp
        platform/windows/file_windows.cpp platform/windows/native_file_windows.cpp
        platform/windows/shared_files_windows.cpp platform/windows/shared_library_windows.cpp
        platform/windows/system_windows.cpp platform/windows/temporary_folder_windows.cpp platform/windows/win32.cpp)
    set(platform_libraries advapi32 ntdll)
else()
    set(platform_sources
        platform/linux/child_process_linux.cpp platform/linux/console_linux.cpp
        platform/linux/control_groups_linux.cpp platform/linux/file_linux.cpp platform/linux/native_file_linux.cpp
        platform/linux/shared_files_linux.cpp platform/linux/shared_library_linux.cpp platform/linux/system_linux.cpp
        platform/linux/temporary_folder_linux.cpp)
    set(platform_libraries ${CMAKE_DL_LIBS})
endif()

layerlane_library(base
    SOURCES control_characters.cpp dtype.cpp encoding_layout.cpp json.cpp json_view.cpp log.cpp pattern.cpp
            precision.cpp python_literal.cpp strings.cpp typed_numbers.cpp units.cpp
            platform/atomic_file.cpp platform/child_process.cpp platform/console.cpp platform/file.cpp
            platform/input_file.cpp platform/json_file.cpp platform/resumable_file.cpp platform/text_stream.cpp
            ${platform_sources}
    PUBLIC $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> Threads::Threads
    PRIVATE ICU::uc ${platform_libraries} PkgConfig::PCRE2)
include(EmbedResources)
layerlane_embed_resources(layerlane_base)
target_include_directories(layerlane_base
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/layerlane>)
target_compile_features(layerlane_base PUBLIC cxx_std_20)
