#include "core/checkpoint/formats/safetensors.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/json_view.h"
#include "core/base/strings.h"
#include "core/checkpoint/formats/byte_reader.h"
#include "core/checkpoint/limits.h"

namespace layerlane {
namespace {

constexpr int64_t lengthFieldBytes = 8;

std::string readHeaderText(const InputFile& file) {
    ByteReader reader(file, 0, file.size(), "its header");
    const std::string start = file.readString(0, std::min<int64_t>(file.size(), 64));
    refuseStandIn(start, file.path());
    const auto length = reader.number<uint64_t>();
    if (length > UINT32_MAX) refuseFile(file, "is not a safetensors file");
    if (length > checkpoint_limit::headerBytes)
        refuseExcess(file, checkpoint_limit::headerBytes, "bytes in its header");
    if (std::cmp_greater(length, file.size() - lengthFieldBytes))
        refuseFile(file, "is truncated: it ends inside its header");
    return file.readString(lengthFieldBytes, static_cast<int64_t>(length));
}

TensorLocation readHeaderEntry(const JsonView& entry, const std::shared_ptr<const InputFile>& file,
                               int64_t dataStart) {
    const auto dtype = DType::fromSafetensors(entry["dtype"].text());
    const JsonView sizes = entry["shape"];
    const JsonView offsets = entry["data_offsets"];
    if (!dtype) entry["dtype"].expect("a safetensors dtype such as F32 or BF16");
    if (sizes.json().size() > checkpoint_limit::dimensions)
        refuseExcess(*file, checkpoint_limit::dimensions, concat("dimensions in ", inQuotes(entry.key())));
    std::vector<int64_t> shape = sizes.integers();
    if (offsets.json().size() != 2) offsets.expect("two offsets");
    const std::vector<int64_t> span = offsets.integers(0, JsonView::noLimit / 2);
    if (tensorBytes(*dtype, shape) != span[1] - span[0]) {
        refuseFile(*file, concat("is damaged: ", inQuotes(entry.key()), " has shape ", formatShape(shape),
                                 " in ", dtype->name, " but spans ", span[1] - span[0], " bytes"));
    }
    return {*dtype, std::move(shape), file, dataStart + span[0], span[1] - span[0]};
}

void checkTensorsTileFile(const TensorIndex& tensors, const InputFile& file, int64_t dataStart) {
    std::vector<std::pair<int64_t, int64_t>> spans;
    for (const auto& [name, tensor] : tensors) spans.emplace_back(tensor.offset, tensor.bytes);
    std::ranges::sort(spans);
    int64_t end = dataStart;
    for (const auto& [offset, bytes] : spans) {
        if (offset != end)
            refuseFile(file, concat("is damaged: tensors overlap or leave a gap at byte ", end));
        end += bytes;
    }
    if (end != file.size()) {
        refuseFile(file, concat(end > file.size() ? "is truncated" : "is too long", ": it has ", file.size(),
                                " bytes where its header describes ", end));
    }
}

Json emptyHeader(std::string_view purpose) {
    Json metadata = {{"format", "pt"}};
    if (!purpose.empty()) metadata["layerlane"] = purpose;
    return {{"__metadata__", std::move(metadata)}};
}

}  // namespace

TensorIndex readSafetensors(const std::shared_ptr<const InputFile>& file) {
    const std::string text = readHeaderText(*file);
    const std::string source = concat("The header of ", utf8(file->path()));
    const JsonCensus census = JsonCensus::of(text);
    if (census.widestObject > checkpoint_limit::tensors + 1)
        refuseExcess(*file, checkpoint_limit::tensors, "tensors");
    census.requireModest(source);
    const int64_t dataStart = lengthFieldBytes + std::ssize(text);

    TensorIndex tensors;
    const Json nothing;
    const JsonView header(nothing, source);
    parseJsonMembers(text, source, [&](std::string name, const Json& entry) {
        if (name == "__metadata__") return;
        TensorLocation tensor = readHeaderEntry(header.asMember(name, entry), file, dataStart);
        addTensor(tensors, std::move(name), std::move(tensor));
    });
    checkTensorsTileFile(tensors, *file, dataStart);
    return tensors;
}

TensorIndex readSafetensors(const std::filesystem::path& path) {
    return readSafetensors(std::make_shared<const InputFile>(path));
}

bool isSafetensorsFor(const InputFile& file, std::string_view purpose) {
    constexpr int64_t lengthBytes = sizeof(uint64_t);
    std::string opening = dumpJson(emptyHeader(purpose));
    opening.pop_back();
    return file.size() >= lengthBytes + std::ssize(opening) &&
           file.readString(lengthBytes, std::ssize(opening)) == opening;
}

void writeSafetensors(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors) {
    writeSafetensorsFor(path, tensors, {});
}

void writeSafetensorsFor(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors,
                         std::string_view purpose) {
    Json header = emptyHeader(purpose);
    int64_t offset = 0;
    for (const TensorToWrite& tensor : tensors) {
        const auto bytes = tensorBytes(tensor.dtype, tensor.shape);
        if (!bytes) throw Error(concat("The tensor ", inQuotes(tensor.name), " is too large to save."));
        appendMember(header, tensor.name,
                     {{"dtype", tensor.dtype.safetensorsName},
                      {"shape", tensor.shape},
                      {"data_offsets", {offset, offset + *bytes}}});
        offset += *bytes;
    }
    std::string text = dumpJson(header);
    text.append((8 - text.size() % 8) % 8, ' ');
    const uint64_t length = text.size();

    AtomicFile file(path);
    file.write(std::as_bytes(std::span(&length, 1)));
    file.write(text);
    for (const TensorToWrite& tensor : tensors) tensor.write(file);
    file.commit();
}

}  // namespace layerlane
