layerlane_library(adapter
    SOURCES adapter_config.cpp adapter_tensors.cpp base_config.cpp
    PUBLIC layerlane_checkpoint layerlane_text)
