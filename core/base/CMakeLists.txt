set(platform_sources atomic_file.cpp child_process.cpp console.cpp file.cpp input_file.cpp json_file.cpp
    resumable_file.cpp text_stream.cpp)
if(WIN32)
    list(APPEND platform_sources child_process_windows.cpp console_windows.cpp file_windows.cpp native_file_windows.cpp
         shared_files_windows.cpp shared_library_windows.cpp system_windows.cpp temporary_folder_windows.cpp win32.cpp)
    set(platform_libraries advapi32 ntdll)
else()
    list(APPEND platform_sources child_process_linux.cpp console_linux.cpp control_groups_linux.cpp file_linux.cpp native_file_linux.cpp
         shared_files_linux.cpp shared_library_linux.cpp system_linux.cpp temporary_folder_linux.cpp)
    set(platform_libraries ${CMAKE_DL_LIBS})
endif()
list(TRANSFORM platform_sources PREPEND ../platform/)

layerlane_library(base
    SOURCES control_characters.cpp dtype.cpp json.cpp json_view.cpp log.cpp strings.cpp typed_numbers.cpp units.cpp
            ${platform_sources}
    PUBLIC $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> Threads::Threads
    PRIVATE ICU::uc ${platform_libraries})
include(EmbedResources)
layerlane_embed_resources(layerlane_base)
target_include_directories(layerlane_base
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/layerlane>)
target_compile_features(layerlane_base PUBLIC cxx_std_20)
