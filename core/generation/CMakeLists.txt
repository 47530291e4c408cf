layerlane_library(generation
    SOURCES continuation.cpp generation_config.cpp language_codes.cpp speech_rules.cpp token_rules.cpp
    PUBLIC layerlane_inputs layerlane_report)
