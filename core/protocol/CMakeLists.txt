layerlane_library(protocol
    SOURCES messages.cpp rows.cpp
    PUBLIC layerlane_profile)
