#include "core/checkpoint/formats/gguf.h"

#include <algorithm>
#include <array>

#include "core/base/encoding_layout.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/formats/byte_reader.h"
#include "core/checkpoint/limits.h"

namespace layerlane {
namespace {

struct GgmlType {
    uint32_t id;
    std::string_view name;
    int64_t blockElements;
    int64_t blockBytes;
};

constexpr auto ggmlTypes = std::to_array<GgmlType>({
    {0, "float32", 1, 4},     {1, "float16", 1, 2},     {2, "Q4_0", 32, 18},      {3, "Q4_1", 32, 20},
    {6, "Q5_0", 32, 22},      {7, "Q5_1", 32, 24},      {8, "Q8_0", 32, 34},      {9, "Q8_1", 32, 36},
    {10, "Q2_K", 256, 84},    {11, "Q3_K", 256, 110},   {12, "Q4_K", 256, 144},   {13, "Q5_K", 256, 176},
    {14, "Q6_K", 256, 210},   {15, "Q8_K", 256, 292},   {16, "IQ2_XXS", 256, 66}, {17, "IQ2_XS", 256, 74},
    {18, "IQ3_XXS", 256, 98}, {19, "IQ1_S", 256, 50},   {20, "IQ4_NL", 32, 18},   {21, "IQ3_S", 256, 110},
    {22, "IQ2_S", 256, 82},   {23, "IQ4_XS", 256, 136}, {24, "int8", 1, 1},       {25, "int16", 1, 2},
    {26, "int32", 1, 4},      {27, "int64", 1, 8},      {28, "float64", 1, 8},    {29, "IQ1_M", 256, 56},
    {30, "bfloat16", 1, 2},   {34, "TQ1_0", 256, 54},   {35, "TQ2_0", 256, 66},   {39, "MXFP4", 32, 17},
    {40, "NVFP4", 64, 36},    {41, "Q1_0", 128, 18},    {42, "Q2_0", 64, 18},     {43, "F8_E4M3", 1, 1},
});

constexpr std::array<uint64_t, 13> ggufValueBytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
constexpr int64_t mostGgufKeys = 4096;

GgufValueType readGgufType(ByteReader& reader) {
    const auto type = reader.number<uint32_t>();
    if (type >= ggufValueBytes.size()) reader.refuse(concat("there is no type of value ", type));
    return static_cast<GgufValueType>(type);
}

std::string readGgufName(ByteReader& reader) {
    const auto length = reader.number<uint64_t>();
    if (length > checkpoint_limit::nameBytes)
        refuseExcess(reader.file(), checkpoint_limit::nameBytes, "bytes in a name");
    return std::string(reader.take(length));
}

void skipGgufValues(ByteReader& reader, GgufValueType type, uint64_t count, int depth) {
    if (depth > checkpoint_limit::nesting)
        refuseExcess(reader.file(), checkpoint_limit::nesting, "levels of nesting");
    if (const uint64_t bytes = ggufValueBytes.at(static_cast<size_t>(type)); bytes > 0) {
        reader.skip(std::min(count, UINT64_MAX / bytes) * bytes);
        return;
    }
    for (uint64_t index = 0; index < count; ++index) {
        const GgufValueType element = type == GgufValueType::Text ? GgufValueType::U8 : readGgufType(reader);
        skipGgufValues(reader, element, reader.number<uint64_t>(), depth + 1);
    }
}

/// `type` is neither a text nor a list.
Json readGgufScalar(ByteReader& reader, GgufValueType type) {
    using enum GgufValueType;
    switch (type) {
    case U8:
        return reader.number<uint8_t>();
    case I8:
        return reader.number<int8_t>();
    case U16:
        return reader.number<uint16_t>();
    case I16:
        return reader.number<int16_t>();
    case U32:
        return reader.number<uint32_t>();
    case I32:
        return reader.number<int32_t>();
    case U64:
        return reader.number<uint64_t>();
    case I64:
        return reader.number<int64_t>();
    case F32:
        return reader.number<float>();
    case F64:
        return reader.number<double>();
    default:
        return reader.number<uint8_t>() != 0;
    }
}

bool isGgufScalar(GgufValueType type) {
    return type != GgufValueType::Text && type != GgufValueType::List;
}

void readGgufKey(ByteReader& reader, GgufMetadata& metadata) {
    const std::string key = readGgufName(reader);
    const auto [entry, isNew] = metadata.values.try_emplace(key);
    if (!isNew) reader.refuse(concat("the key ", inQuotes(key), " comes twice"));
    Json& value = entry->second;
    const GgufValueType type = readGgufType(reader);
    if (isGgufScalar(type)) {
        value = readGgufScalar(reader, type);
    } else if (type == GgufValueType::Text) {
        const auto length = reader.number<uint64_t>();
        if (length <= GgufMetadata::longestText) {
            value = std::string(reader.take(length));
        } else {
            reader.skip(length);
        }
    } else {
        const GgufValueType element = readGgufType(reader);
        const auto count = reader.number<uint64_t>();
        const int64_t start = reader.position();
        if (isGgufScalar(element) && count <= GgufMetadata::longestList) {
            value = Json::array();
            for (uint64_t index = 0; index < count; ++index) value.push_back(readGgufScalar(reader, element));
        } else {
            skipGgufValues(reader, element, count, 1);
        }
        metadata.lists[key] = {element, static_cast<int64_t>(count), start, reader.position() - start};
    }
}

/// Calls `readEntry` for each entry of a list of texts or of numbers.
void readGgufList(const GgufMetadata& metadata, std::string_view key, bool ofTexts,
                  const std::function<void(ByteReader&, GgufValueType)>& readEntry) {
    if (!metadata.values.contains(key)) return;
    const auto found = metadata.lists.find(key);
    const GgufList list = found != metadata.lists.end() ? found->second : GgufList{GgufValueType::List};
    const bool isOfNumbers = isGgufScalar(list.element) && list.element != GgufValueType::Bool;
    if (ofTexts ? list.element != GgufValueType::Text : !isOfNumbers)
        refuseFile(*metadata.file, concat("is damaged: its ", inQuotes(key), " is not a list of ",
                                          ofTexts ? "texts" : "numbers"));
    ByteReader reader(*metadata.file, list.offset, list.offset + list.bytes, "its " + inQuotes(key));
    for (int64_t index = 0; index < list.count; ++index) readEntry(reader, list.element);
}

/// Its offset is from the start of the data.
TensorLocation readGgufTensor(ByteReader& reader, const std::string& name,
                              const std::shared_ptr<const InputFile>& file) {
    const auto rank = reader.number<uint32_t>();
    if (rank > checkpoint_limit::dimensions)
        refuseExcess(*file, checkpoint_limit::dimensions, "dimensions in a tensor");
    std::vector<int64_t> shape(rank);
    for (size_t dimension = rank; dimension-- > 0;) shape[dimension] = reader.number<int64_t>();
    const auto id = reader.number<uint32_t>();
    const auto offset = reader.number<int64_t>();

    const auto type = std::ranges::find(ggmlTypes, id, &GgmlType::id);
    if (type == ggmlTypes.end()) {
        throw InputError(
            concat(utf8(file->path()), " holds ", inQuotes(name), " in GGUF's type ", id,
                   ", whose size Layerlane does not know. Use another quantisation of the model."));
    }
    const bool isNegative = offset < 0 || std::ranges::any_of(shape, [](int64_t size) { return size < 0; });
    const auto elements = isNegative ? std::nullopt : tensorBytes({"", "", 8}, shape);
    if (!elements || (rank > 0 ? shape.back() : 1) % type->blockElements != 0)
        reader.refuse(concat(inQuotes(name), " has an impossible shape or place"));
    return {DType::named(type->name).value_or(DType{type->name}),
            std::move(shape),
            file,
            offset,
            std::min(*elements / type->blockElements, checkpoint_limit::tensorBytes + 1) * type->blockBytes,
            {type->blockElements > 1 ? codecNamed(type->name).value_or(Codec::None) : Codec::None}};
}

}  // namespace

GgufFile readGguf(const std::shared_ptr<const InputFile>& file) {
    ByteReader reader(*file, 0, file->size(), "its header");
    if (reader.take(4) != "GGUF") refuseFile(*file, "is not a GGUF file");
    if (const auto version = reader.number<uint32_t>(); version != 2 && version != 3) {
        throw InputError(
            concat(utf8(file->path()), " is GGUF version ", version,
                   ", or big-endian. Convert it to little-endian version 3 with llama.cpp's tools."));
    }
    const auto tensors = reader.number<uint64_t>();
    const auto keys = reader.number<uint64_t>();
    if (tensors > checkpoint_limit::tensors) refuseExcess(*file, checkpoint_limit::tensors, "tensors");
    if (keys > mostGgufKeys) refuseExcess(*file, mostGgufKeys, "metadata keys");

    GgufFile gguf;
    gguf.metadata.file = file;
    for (uint64_t index = 0; index < keys; ++index) readGgufKey(reader, gguf.metadata);
    for (uint64_t index = 0; index < tensors; ++index) {
        const std::string name = readGgufName(reader);
        addTensor(gguf.tensors, name, readGgufTensor(reader, name, file));
    }

    const Json& stated = gguf.metadata["general.alignment"];
    const uint64_t alignment = stated.is_number_integer() ? stated.get<uint64_t>() : 32;
    if (!std::has_single_bit(alignment) || alignment > UINT32_MAX)
        reader.refuse("its alignment is no power of two");
    const auto dataStart = static_cast<int64_t>((reader.position() + alignment - 1) / alignment * alignment);
    for (auto& [name, tensor] : gguf.tensors) {
        if (tensor.offset > file->size() - dataStart - tensor.bytes)
            refuseFile(*file, concat("is truncated: it ends before ", inQuotes(name), " does"));
        tensor.offset += dataStart;
    }
    return gguf;
}

const Json& GgufMetadata::operator[](std::string_view key) const {
    static const Json absent;
    const auto found = values.find(key);
    return found != values.end() ? found->second : absent;
}

int64_t GgufMetadata::lengthOf(std::string_view key) const {
    const auto found = lists.find(key);
    return found != lists.end() ? found->second.count : 0;
}

void GgufMetadata::forEachText(std::string_view key,
                               const std::function<void(std::string_view)>& visit) const {
    readGgufList(*this, key, true,
                 [&](ByteReader& reader, GgufValueType) { visit(reader.take(reader.number<uint64_t>())); });
}

void GgufMetadata::forEachNumber(std::string_view key, const std::function<void(double)>& visit) const {
    readGgufList(*this, key, false, [&](ByteReader& reader, GgufValueType type) {
        visit(readGgufScalar(reader, type).get<double>());
    });
}

Json GgufMetadata::config() const {
    Json config = Json::object();
    const auto copy = [&](const std::string& from, const char* to) {
        if (const Json& value = (*this)[from]; !value.is_null()) config[to] = value;
    };
    copy("general.architecture", "model_type");
    if (!config["model_type"].is_string()) return Json::object();
    const std::string prefix = config["model_type"].get<std::string>() + ".";
    copy(prefix + "block_count", "num_hidden_layers");
    copy(prefix + "context_length", "max_position_embeddings");
    copy(prefix + "embedding_length", "hidden_size");
    copy(prefix + "attention.head_count", "num_attention_heads");
    copy(prefix + "attention.head_count_kv", "num_key_value_heads");
    copy(prefix + "attention.key_length", "head_dim");
    copy(prefix + "attention.value_length", "v_head_dim");
    return config;
}

}  // namespace layerlane
