set(packages libexif libturbojpeg sndfile)
if(NOT WIN32)
    list(APPEND packages soxr stb)
endif()
pkg_check_modules(MEDIA REQUIRED IMPORTED_TARGET ${packages})

layerlane_library(inputs
    SOURCES tokenizer_source.cpp
            chat/chat_format.cpp chat/template_values.cpp
            chat/jinja/expressions.cpp chat/jinja/filters.cpp chat/jinja/formatting.cpp chat/jinja/functions.cpp
            chat/jinja/methods.cpp chat/jinja/number_filters.cpp chat/jinja/numbers.cpp chat/jinja/operators.cpp
            chat/jinja/ordering_filters.cpp chat/jinja/printing.cpp chat/jinja/python_text.cpp
            chat/jinja/statements.cpp chat/jinja/template.cpp chat/jinja/tests.cpp chat/jinja/tokens.cpp
            chat/jinja/value.cpp
            media/audio_preprocessor.cpp media/built_in_samples.cpp media/image_preprocessor.cpp media/log_mel.cpp
            media/picture_file.cpp media/picture_geometry.cpp media/preprocessor_settings.cpp media/recording.cpp
            media/sound_file.cpp
            text/added_token_list.cpp text/added_tokens.cpp text/bpe.cpp text/character_map.cpp text/decoders.cpp
            text/gguf_special_tokens.cpp text/gguf_text_rules.cpp text/gguf_tokenizer.cpp text/memory_estimate.cpp
            text/normalizers.cpp text/post_processors.cpp text/pre_tokenizers.cpp text/ranked_pairs.cpp
            text/scored_pairs.cpp
            text/stages.cpp text/token_model.cpp text/tokenizer.cpp text/tokenizer_class.cpp text/tokenizer_files.cpp
            text/tokenizer_settings.cpp text/unicode.cpp text/unigram.cpp text/vocabulary_files.cpp
            text/word_piece.cpp
    PUBLIC layerlane_base
    PRIVATE PkgConfig::UTF8PROC PkgConfig::MEDIA)

# Only its header for C++ is used, which computes in double and needs no library.
find_path(LAYERLANE_KISSFFT_FOLDER kissfft/kissfft.hh REQUIRED)
target_include_directories(layerlane_inputs SYSTEM PRIVATE ${LAYERLANE_KISSFFT_FOLDER})

# There, these two come without pkg-config files.
if(WIN32)
    find_library(LAYERLANE_SOXR_LIBRARY soxr REQUIRED)
    find_path(LAYERLANE_STB_FOLDER stb_image.h REQUIRED)
    target_link_libraries(layerlane_inputs PRIVATE ${LAYERLANE_SOXR_LIBRARY})
    target_include_directories(layerlane_inputs SYSTEM PRIVATE ${LAYERLANE_STB_FOLDER})
    target_sources(layerlane_inputs PRIVATE media/stb_image.cpp)
    set_source_files_properties(media/stb_image.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
