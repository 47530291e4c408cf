layerlane_library(protocol
    SOURCES folder_listing.cpp messages.cpp rows.cpp ssh.cpp
    PUBLIC layerlane_profile)
