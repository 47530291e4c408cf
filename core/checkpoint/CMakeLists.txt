layerlane_library(checkpoint
    SOURCES http.cpp hub.cpp model_folder.cpp model_reference.cpp safetensors.cpp tensor_cache.cpp tensor_index.cpp
    PUBLIC layerlane_base
    PRIVATE CURL::libcurl)
