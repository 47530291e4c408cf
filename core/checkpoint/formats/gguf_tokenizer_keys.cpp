#include "core/checkpoint/formats/gguf_tokenizer_keys.h"

#include "core/base/platform/file.h"

namespace layerlane {
namespace {

template <typename Entry>
GgufVocabulary::List<Entry> vocabularyList(const std::shared_ptr<const GgufMetadata>& metadata,
                                           const char* key) {
    const auto list = metadata->lists.find(key);
    return {metadata->lengthOf(key), list == metadata->lists.end() ? 0 : list->second.bytes,
            [metadata, key](const std::function<void(Entry)>& visit) {
                if constexpr (std::is_same_v<Entry, double>) {
                    metadata->forEachNumber(key, visit);
                } else {
                    metadata->forEachText(key, visit);
                }
            }};
}

}  // namespace

GgufVocabulary vocabularyOf(const GgufMetadata& metadata) {
    const auto kept = std::make_shared<const GgufMetadata>(metadata);
    GgufVocabulary vocabulary{.source = utf8(metadata.file->path()),
                              .tokens = vocabularyList<std::string_view>(kept, "tokenizer.ggml.tokens"),
                              .merges = vocabularyList<std::string_view>(kept, "tokenizer.ggml.merges"),
                              .scores = vocabularyList<double>(kept, "tokenizer.ggml.scores"),
                              .types = vocabularyList<double>(kept, "tokenizer.ggml.token_type")};
    for (const auto& [key, value] : metadata.values) {
        if ((key.starts_with("tokenizer.") || key == "general.name") && !metadata.lists.contains(key))
            vocabulary.values[key] = value;
    }
    return vocabulary;
}

}  // namespace layerlane
