layerlane_library(link
    SOURCES ports.cpp processes.cpp
    PUBLIC layerlane_device
    PRIVATE OpenSSL::Crypto)
target_include_directories(layerlane_link SYSTEM PRIVATE ${LAYERLANE_BOOST_FOLDER})
target_compile_definitions(layerlane_link PRIVATE BOOST_ALL_NO_LIB)
# Only Gloo's headers are used. The code is LibTorch's own copy.
if(WIN32)
    target_sources(layerlane_link PRIVATE absent.cpp)
    target_link_libraries(layerlane_link PRIVATE mswsock ws2_32)
else()
    find_path(LAYERLANE_GLOO_HEADERS gloo/context.h REQUIRED)
    target_sources(layerlane_link
        PRIVATE gloo/gloo_link.cpp gloo/meeting.cpp gloo/pairing.cpp gloo/sockets.cpp gloo/ssh_link.cpp gloo/tunnel.cpp)
    target_include_directories(layerlane_link SYSTEM
        PRIVATE ${LAYERLANE_GLOO_HEADERS} ${LIBTORCH_DIR}/include/torch/csrc/api/include)
endif()
