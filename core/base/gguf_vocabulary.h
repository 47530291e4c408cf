#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "core/base/json_view.h"

namespace layerlane {

/// What a GGUF's metadata says about its tokenizer and its chat template.
struct GgufVocabulary {
    /// A long list, which stays in the file until it is walked through. One that is absent has no entries.
    template <typename Entry>
    struct List {
        int64_t count = 0;
        /// Its size in the file.
        int64_t bytes = 0;
        /// Throws InputError if the entries are of another kind. A text is valid only during its visit.
        std::function<void(const std::function<void(Entry)>& visit)> forEach;
    };

    /// What messages call the file.
    std::string source;
    /// The model's name and the single values under "tokenizer.", by their whole keys.
    Json values = Json::object();
    List<std::string_view> tokens;
    List<std::string_view> merges;
    List<double> scores;
    List<double> types;

    JsonView operator[](std::string_view key) const { return JsonView(values, source)[key]; }
};

}  // namespace layerlane
