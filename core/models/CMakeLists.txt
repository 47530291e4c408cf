layerlane_library(models
    SOURCES activation.cpp attending.cpp attention.cpp chain.cpp common_keys.cpp composite.cpp convolution.cpp
            decoder.cpp encoder.cpp families.cpp fuse.cpp heads.cpp kv_cache.cpp mixture.cpp mlp.cpp model.cpp
            quantisation.cpp rope_config.cpp rotary.cpp shared_input.cpp families/bert.cpp families/distilbert.cpp
            families/gemma.cpp families/gpt2.cpp families/gpt_neox.cpp families/llama.cpp families/llama_like.cpp
            families/mixtral.cpp families/opt.cpp families/phi3.cpp families/t5.cpp families/vit.cpp
            families/whisper.cpp
    PUBLIC layerlane_nn)
