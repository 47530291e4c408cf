layerlane_library(text
    SOURCES added_tokens.cpp bpe.cpp pattern.cpp stages.cpp tokenizer.cpp unicode.cpp
    PUBLIC layerlane_base
    PRIVATE PkgConfig::PCRE2 PkgConfig::UTF8PROC)
