layerlane_library(api
    SOURCES access.cpp api_error.cpp api_server.cpp completion.cpp completion_request.cpp completion_writer.cpp
            http_server.cpp
    PUBLIC layerlane_generation
    PRIVATE OpenSSL::Crypto)

# Only Boost's headers are used, for Beast and Asio.
find_path(LAYERLANE_BOOST_FOLDER boost/beast/http/parser.hpp REQUIRED)
target_include_directories(layerlane_api SYSTEM PRIVATE ${LAYERLANE_BOOST_FOLDER})
target_compile_definitions(layerlane_api PRIVATE BOOST_ALL_NO_LIB)
if(WIN32)
    target_link_libraries(layerlane_api PRIVATE mswsock ws2_32)
endif()
# Beast is slow to compile, so it stays in one file of its own.
set_source_files_properties(http_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
