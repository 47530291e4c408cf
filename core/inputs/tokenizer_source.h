#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/gguf_vocabulary.h"
#include "core/base/tokenizer_memory.h"
#include "core/inputs/chat/chat_format.h"
#include "core/inputs/text/tokenizer.h"

namespace layerlane {

/// Where a model keeps its tokenizer and its chat template. Nothing is read until it is asked for.
class TokenizerSource {
public:
    static std::shared_ptr<const TokenizerSource> inFolder(std::filesystem::path folder);
    static std::shared_ptr<const TokenizerSource> inGguf(GgufVocabulary vocabulary);

    TokenizerSource() = default;
    virtual ~TokenizerSource() = default;
    TokenizerSource(const TokenizerSource&) = delete;
    TokenizerSource& operator=(const TokenizerSource&) = delete;

    /// Whether there is a vocabulary, which may yet prove unusable.
    virtual bool hasVocabulary() const = 0;
    /// Throws InputError if the tokenizer is missing, damaged or not implemented.
    virtual Tokenizer load() const = 0;
    /// What load() would take.
    virtual TokenizerMemory estimateMemory() const = 0;
    /// Nothing if the model has no template.
    virtual std::optional<ChatFormat> chatFormat() const = 0;

    /// A user's one message, in the model's chat format. Throws InputError if it has none.
    std::vector<int64_t> encodeAsChat(const Tokenizer& tokenizer, const std::string& prompt) const;
};

}  // namespace layerlane
