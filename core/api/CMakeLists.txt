# Only Boost's headers are used, for Beast and Asio.
find_package(Boost 1.74 CONFIG REQUIRED)

layerlane_library(api
    SOURCES access.cpp api_error.cpp api_server.cpp completion.cpp completion_request.cpp completion_writer.cpp
            http_server.cpp
    PUBLIC layerlane_generation
    PRIVATE $<BUILD_INTERFACE:Boost::headers> OpenSSL::Crypto)
if(WIN32)
    target_link_libraries(layerlane_api PRIVATE mswsock ws2_32)
endif()
# Beast is slow to compile, so it stays in one file of its own.
set_source_files_properties(http_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
