layerlane_library(models
    SOURCES common_keys.cpp decoder.cpp draft_head.cpp encoder.cpp families.cpp fuse.cpp heads.cpp
            matrix_encodings.cpp model.cpp
            exported/exported_model.cpp exported/graph_pass.cpp exported/index_check.cpp exported/program.cpp
            exported/size_operator.cpp exported/tensor_operator.cpp
            families/bert.cpp families/distilbert.cpp families/gemma.cpp families/gpt2.cpp families/gpt_neox.cpp
            families/llama.cpp families/llama_like.cpp families/mixtral.cpp families/opt.cpp families/phi3.cpp
            families/t5.cpp families/vit.cpp families/whisper.cpp
            families/deepseek.cpp families/deepseek_like.cpp families/gemma4.cpp families/gpt_oss.cpp families/llama4.cpp
            families/nemotron.cpp families/qwen_hybrid.cpp families/qwen_mixture.cpp
            parts/causal_convolution.cpp parts/delta_net.cpp parts/experts.cpp parts/headwise_linear.cpp parts/indexer.cpp
            parts/latent_attention.cpp parts/mamba.cpp parts/norms.cpp parts/per_layer_inputs.cpp
            parts/recurrent_mixer.cpp parts/recurrent_state.cpp parts/router.cpp parts/transposed_linear.cpp
            parts/activation.cpp parts/attention.cpp parts/chain.cpp parts/composite.cpp
            parts/convolution.cpp parts/head_cache.cpp parts/layer_state.cpp parts/mixture.cpp parts/mlp.cpp
            parts/rope_config.cpp parts/rotary.cpp parts/shared_input.cpp
            families/ministral3.cpp families/qwen3_vl.cpp wrappers.cpp
            towers/gemma4_towers.cpp towers/glm_vision.cpp towers/kimi_vision.cpp towers/llama4_vision.cpp
            towers/pixtral.cpp towers/qwen_vision.cpp towers/siglip.cpp towers/sketch.cpp
            families/deepseek_v4.cpp families/glm_streams.cpp families/qwen_streams.cpp families/stream_decoder.cpp
            parts/channel_delta_net.cpp parts/compressed_attention.cpp parts/compressor.cpp parts/gated_residual.cpp
            parts/hyper_connection.cpp parts/latest_rows.cpp parts/ngram_embedding.cpp parts/ngram_layer.cpp
            parts/pooled_indexer.cpp parts/streams.cpp parts/token_groups.cpp
    PUBLIC layerlane_graph layerlane_nn)
