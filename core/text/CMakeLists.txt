layerlane_library(text
    SOURCES added_token_list.cpp added_tokens.cpp bpe.cpp character_map.cpp decoders.cpp normalizers.cpp pattern.cpp
            post_processors.cpp pre_tokenizers.cpp stages.cpp token_model.cpp tokenizer.cpp tokenizer_class.cpp
            tokenizer_files.cpp tokenizer_settings.cpp unicode.cpp unigram.cpp vocabulary_files.cpp word_piece.cpp
            memory_estimate.cpp
    PUBLIC layerlane_base
    PRIVATE PkgConfig::PCRE2 PkgConfig::UTF8PROC)
