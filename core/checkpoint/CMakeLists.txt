layerlane_library(checkpoint
    SOURCES checksum.cpp embedding_recipe.cpp file_store.cpp hub_address.cpp model_reference.cpp
            stored_names.cpp tensor_index.cpp weight_names.cpp
            adapter/adapter_config.cpp adapter/adapter_tensors.cpp adapter/base_config.cpp
            folder/cached_models.cpp folder/checkpoint_writer.cpp folder/companion_files.cpp folder/folder_update.cpp
            folder/model_folder.cpp
            formats/byte_reader.cpp formats/checkpoint.cpp formats/file_views.cpp formats/gguf.cpp
            formats/gguf_tokenizer_keys.cpp
            formats/offload_index.cpp formats/pickle.cpp formats/safetensors.cpp formats/state_dict.cpp
            formats/tensor_cache.cpp formats/torch_reader.cpp formats/torch_writer.cpp formats/zip_reader.cpp
            formats/zip_source.cpp formats/zip_writer.cpp
            gguf/gguf_architecture.cpp gguf/gguf_config.cpp gguf/gguf_keys.cpp gguf/gguf_model.cpp
            gguf/gguf_names.cpp gguf/gguf_rope.cpp
            gguf/architectures/deepseek.cpp gguf/architectures/delta_net.cpp gguf/architectures/gemma.cpp
            gguf/architectures/gpt.cpp gguf/architectures/llama.cpp gguf/architectures/nemotron.cpp
            hub/http.cpp hub/hub.cpp hub/hub_cache.cpp hub/hub_client.cpp hub/hub_settings.cpp hub/hub_transfer.cpp
            quantisation/compressed_tensors.cpp quantisation/gptq.cpp quantisation/layer_rules.cpp
            quantisation/model_opt.cpp quantisation/quantisation_config.cpp quantisation/quantiser_files.cpp
            quantisation/stored_planes.cpp
            sharing/byte_ranges.cpp sharing/partial_copy.cpp sharing/tensor_checksum.cpp
    PUBLIC layerlane_base
    PRIVATE CURL::libcurl OpenSSL::Crypto PkgConfig::LIBZIP ZLIB::ZLIB)
