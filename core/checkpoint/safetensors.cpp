#include "core/checkpoint/safetensors.h"

#include <algorithm>
#include <bit>

#include "core/base/error.h"
#include "core/base/json_view.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are read without swapping bytes");

constexpr int64_t lengthFieldBytes = 8;
constexpr uint64_t largestHeader = 100'000'000;

[[noreturn]] void refuseFile(const InputFile& file, const std::string& cause) {
    throw InputError(concat(utf8(file.path()), " ", cause, ". Download or copy it again."));
}

std::string readHeaderText(const InputFile& file) {
    const std::string start = file.readString(0, std::min<int64_t>(file.size(), 64));
    if (start.starts_with("version https://git-lfs")) {
        throw InputError(concat(utf8(file.path()),
                                " is a Git LFS pointer, not the weights. Run 'git lfs pull' in its folder."));
    }
    if (file.size() < lengthFieldBytes)
        refuseFile(file, concat("is truncated: it has ", file.size(), " bytes"));
    uint64_t length = 0;
    file.read(0, std::as_writable_bytes(std::span(&length, 1)));
    if (length > largestHeader) {
        refuseFile(file, trimmed(start).starts_with('<') ? "is a web page, not a safetensors file"
                                                         : "is not a safetensors file");
    }
    if (static_cast<int64_t>(length) > file.size() - lengthFieldBytes) {
        refuseFile(file, "is truncated: it ends inside its header");
    }
    return file.readString(lengthFieldBytes, static_cast<int64_t>(length));
}

TensorLocation readHeaderEntry(const JsonView& entry, const std::shared_ptr<const InputFile>& file,
                               int64_t dataStart) {
    const auto dtype = DType::fromSafetensors(entry["dtype"].text());
    if (!dtype) entry["dtype"].expect("a safetensors dtype such as F32 or BF16");
    std::vector<int64_t> shape = entry["shape"].integers();
    const std::vector<int64_t> span = entry["data_offsets"].integers(0, JsonView::noLimit / 2);
    if (span.size() != 2) entry["data_offsets"].expect("two offsets");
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

/// Shard name → the tensors that the index places in it.
std::map<std::string, std::vector<std::string>> readWeightMap(const std::filesystem::path& indexFile) {
    const Json document = readJsonFile(indexFile);
    const JsonView weightMap = JsonView(document, utf8(indexFile))["weight_map"];
    if (!weightMap) weightMap.expect("an object of tensor names and their files");
    std::map<std::string, std::vector<std::string>> shards;
    for (const JsonView& entry : weightMap.members()) {
        const auto [shard, isNew] = shards.try_emplace(entry.text());
        if (isNew && !staysInsideFolder(shard->first)) entry.expect("a file inside the model's folder");
        shard->second.push_back(entry.key());
    }
    return shards;
}

}  // namespace

TensorIndex readSafetensors(const std::filesystem::path& path) {
    const auto file = std::make_shared<const InputFile>(path);
    const std::string text = readHeaderText(*file);
    const std::string source = concat("The header of ", utf8(path));
    const Json header = parseJson(text, source);
    const int64_t dataStart = lengthFieldBytes + std::ssize(text);

    TensorIndex tensors;
    for (const JsonView& entry : JsonView(header, source).members()) {
        if (entry.key() != "__metadata__") tensors[entry.key()] = readHeaderEntry(entry, file, dataStart);
    }
    checkTensorsTileFile(tensors, *file, dataStart);
    return tensors;
}

std::vector<std::string> shardNames(const std::filesystem::path& indexFile) {
    std::vector<std::string> names;
    for (const auto& [shard, tensors] : readWeightMap(indexFile)) names.push_back(shard);
    return names;
}

TensorIndex readShardedSafetensors(const std::filesystem::path& indexFile) {
    TensorIndex tensors;
    for (const auto& [shardName, names] : readWeightMap(indexFile)) {
        const std::filesystem::path path = indexFile.parent_path() / pathFromUtf8(shardName);
        if (!isFile(path)) {
            throw InputError(concat("The shard ", utf8(path), " is missing, though ",
                                    utf8(indexFile.filename()),
                                    " lists it. Download or copy it into that folder."));
        }
        TensorIndex shard = readSafetensors(path);
        for (const std::string& name : names) {
            auto tensor = shard.extract(name);
            if (tensor.empty()) {
                throw InputError(concat(utf8(path), " does not hold ", inQuotes(name), ", though ",
                                        utf8(indexFile.filename()),
                                        " says so. Take the index and the shards from the same download."));
            }
            tensors.insert(std::move(tensor));
        }
    }
    return tensors;
}

void writeSafetensors(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors) {
    Json header = {{"__metadata__", {{"format", "pt"}}}};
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
