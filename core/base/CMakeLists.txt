layerlane_library(base
    SOURCES dtype.cpp json.cpp json_view.cpp log.cpp strings.cpp units.cpp
            ../platform/console_linux.cpp ../platform/file.cpp ../platform/file_linux.cpp
            ../platform/shared_files_linux.cpp ../platform/system_linux.cpp ../platform/temporary_folder_linux.cpp
    PUBLIC nlohmann_json::nlohmann_json Threads::Threads
    PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(layerlane_base PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/layerlane>)
target_compile_features(layerlane_base PUBLIC cxx_std_20)
