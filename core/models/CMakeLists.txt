layerlane_library(models
    SOURCES activation.cpp attention.cpp decoder.cpp families.cpp gpt2.cpp kv_cache.cpp llama.cpp quantisation.cpp
            rotary.cpp
    PUBLIC layerlane_nn)
