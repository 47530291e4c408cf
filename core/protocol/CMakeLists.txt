layerlane_library(protocol
    SOURCES messages.cpp
    PUBLIC layerlane_profile)
