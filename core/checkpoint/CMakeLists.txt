layerlane_library(checkpoint
    SOURCES byte_reader.cpp cached_models.cpp checkpoint.cpp checkpoint_writer.cpp companion_files.cpp embedding_recipe.cpp file_store.cpp
            file_views.cpp folder_update.cpp gguf.cpp http.cpp hub.cpp hub_address.cpp hub_cache.cpp hub_client.cpp
            hub_settings.cpp hub_transfer.cpp model_folder.cpp model_reference.cpp offload_index.cpp pickle.cpp
            quantisation_notes.cpp safetensors.cpp state_dict.cpp stored_names.cpp tensor_cache.cpp tensor_index.cpp
            torch_reader.cpp torch_writer.cpp weight_names.cpp zip_reader.cpp zip_source.cpp zip_writer.cpp
    PUBLIC layerlane_base
    PRIVATE CURL::libcurl OpenSSL::Crypto PkgConfig::LIBZIP ZLIB::ZLIB)
