#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/inputs/text/tokenizer_files.h"

namespace layerlane {

/// Which of transformers' classes loads a tokenizer. That decides which settings count, and their defaults.
enum class TokenizerClass : uint8_t {
    /// The general class, which takes its steps from tokenizer.json alone.
    AsWritten,
    Bert,
    Gpt2,
    Roberta,
    /// Those of GPT-NeoX, Qwen and Whisper, which are like GPT-2's but cannot be built from vocab.json here.
    ByteLevel,
    Llama,
    Gemma,
    T5,
    Other,
};

/// From a class's name, such as "BertTokenizerFast", or a model type.
TokenizerClass tokenizerClassNamed(const std::string& name);
/// The setting that names the class, or else the model type. It may be absent.
JsonView tokenizerClassSetting(TokenizerFiles& files);
/// For a folder that has a tokenizer.json. For some model types, transformers does not believe the class's
/// name.
TokenizerClass classBesideTokenizerJson(TokenizerFiles& files);

/// The special tokens that a class has where the files name none, by role.
std::map<std::string, std::string> defaultSpecialTokens(TokenizerClass kind);
/// The normalizer that BERT's class makes of tokenizer_config.json, as a section of tokenizer.json.
Json describeBertNormalizer(const JsonView& config);

}  // namespace layerlane
