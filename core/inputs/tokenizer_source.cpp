#include "core/inputs/tokenizer_source.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/inputs/text/memory_estimate.h"

namespace layerlane {
namespace {

class FolderTokenizerSource final : public TokenizerSource {
public:
    explicit FolderTokenizerSource(std::filesystem::path folder) : folder_(std::move(folder)) {}

    bool hasVocabulary() const override {
        const auto isHere = [this](const char* name) { return isFile(folder_ / name); };
        return isHere("tokenizer.json") || std::ranges::any_of(vocabularyFileNames, isHere);
    }
    Tokenizer load() const override { return Tokenizer::fromFolder(folder_); }
    TokenizerMemory estimateMemory() const override { return estimateTokenizerMemory(folder_); }
    std::optional<ChatFormat> chatFormat() const override { return ChatFormat::fromFolder(folder_); }

private:
    std::filesystem::path folder_;
};

class GgufTokenizerSource final : public TokenizerSource {
public:
    explicit GgufTokenizerSource(GgufVocabulary vocabulary) : vocabulary_(std::move(vocabulary)) {}

    bool hasVocabulary() const override { return vocabulary_.tokens.count > 0; }
    Tokenizer load() const override { return Tokenizer::fromGguf(vocabulary_); }
    TokenizerMemory estimateMemory() const override { return estimateTokenizerMemory(vocabulary_); }
    std::optional<ChatFormat> chatFormat() const override { return ChatFormat::fromGguf(vocabulary_); }

private:
    GgufVocabulary vocabulary_;
};

}  // namespace

std::shared_ptr<const TokenizerSource> TokenizerSource::inFolder(std::filesystem::path folder) {
    return std::make_shared<const FolderTokenizerSource>(std::move(folder));
}

std::shared_ptr<const TokenizerSource> TokenizerSource::inGguf(GgufVocabulary vocabulary) {
    return std::make_shared<const GgufTokenizerSource>(std::move(vocabulary));
}

std::vector<int64_t> TokenizerSource::encodeAsChat(const Tokenizer& tokenizer,
                                                   const std::string& prompt) const {
    try {
        if (const auto format = chatFormat()) return format->encode(tokenizer, {{"user", prompt}});
    } catch (const InputError& error) {
        throw InputError(
            concat(error.what(), " Without the chat format, the prompt is used as it is written."));
    }
    throw InputError(
        "The model has no chat template. Turn the chat format off, or use the model's instruct version.");
}

}  // namespace layerlane
