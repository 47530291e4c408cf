#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/json.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {

enum class GgufValueType : uint8_t { U8, I8, U16, I16, U32, I32, F32, Bool, Text, List, U64, I64, F64 };

/// Where the entries of a list lie in a GGUF's header.
struct GgufList {
    GgufValueType element = GgufValueType::U8;
    int64_t count = 0;
    int64_t offset = 0;
    int64_t bytes = 0;
};

/// The keys of a GGUF's header, and their values.
struct GgufMetadata {
    /// The longest text that is kept. Chat templates are far shorter.
    static constexpr uint64_t longestText = 1 << 20;
    /// The longest list of numbers that is kept, which is enough for one entry for each layer.
    static constexpr uint64_t longestList = 1024;

    /// Null for a format other than GGUF.
    std::shared_ptr<const InputFile> file;
    /// Every key. The value is null for a list of texts or of lists, and for whatever is too long to keep.
    std::map<std::string, Json, std::less<>> values;
    /// Every list, however long.
    std::map<std::string, GgufList, std::less<>> lists;

    /// Null if there is no such key.
    const Json& operator[](std::string_view key) const;
    /// How many entries the list has; 0 if there is no such list.
    int64_t lengthOf(std::string_view key) const;

    /// Both read a list from the file, and visit nothing if there is no such key. They throw InputError if
    /// the key holds something else. A text is valid only during its visit.
    void forEachText(std::string_view key, const std::function<void(std::string_view)>& visit) const;
    void forEachNumber(std::string_view key, const std::function<void(double)>& visit) const;

    /// The model's sizes under the keys that a config.json would give them.
    Json config() const;
};

struct GgufFile {
    /// With shapes in PyTorch's order.
    TensorIndex tensors;
    GgufMetadata metadata;
};

/// Reads the header alone, and checks it against the file's length.
GgufFile readGguf(const std::shared_ptr<const InputFile>& file);

}  // namespace layerlane
