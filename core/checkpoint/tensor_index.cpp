#include "core/checkpoint/tensor_index.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/limits.h"

namespace layerlane {
namespace {

/// These may wrap any submodule. "module" is left alone there, since models use that name themselves.
bool isWrapperName(std::string_view segment) {
    constexpr auto names = std::to_array<std::string_view>({"_orig_mod", "_fsdp_wrapped_module",
                                                            "_fpw_module", "_checkpoint_wrapped_module",
                                                            "_forward_module", "_original_module"});
    return std::ranges::find(names, segment) != names.end();
}

TensorIndex renamed(TensorIndex tensors, const std::function<std::string(const std::string&)>& rename) {
    TensorIndex result;
    while (!tensors.empty()) {
        auto entry = tensors.extract(tensors.begin());
        addTensor(result, rename(entry.key()), std::move(entry.mapped()));
    }
    return result;
}

}  // namespace

std::optional<int64_t> tensorBytes(const DType& dtype, const std::vector<int64_t>& shape) {
    int64_t bits = dtype.bits;
    for (const int64_t size : shape) {
        if (size != 0 && bits > std::numeric_limits<int64_t>::max() / size) return std::nullopt;
        bits *= size;
    }
    return bits % 8 == 0 ? std::optional(bits / 8) : std::nullopt;
}

bool haveSameContents(const TensorLocation& first, const TensorLocation& second) {
    if (first.dtype != second.dtype || first.shape != second.shape) return false;
    if (first.file == second.file && first.offset == second.offset) return true;
    const bool isRemote = first.file->isRemote() || second.file->isRemote();
    const int64_t compared = isRemote ? std::min(first.bytes, 64 * kibibyte) : first.bytes;
    for (int64_t done = 0; done < compared; done += mebibyte) {
        const int64_t length = std::min(mebibyte, compared - done);
        if (first.file->readString(first.offset + done, length) !=
            second.file->readString(second.offset + done, length)) {
            return false;
        }
    }
    return true;
}

void addTensor(TensorIndex& tensors, std::string name, TensorLocation tensor) {
    namespace limit = checkpoint_limit;
    const std::shared_ptr<const InputFile> file = tensor.file;
    if (std::ssize(tensors) >= limit::tensors) refuseExcess(*file, limit::tensors, "tensors");
    if (name.size() > limit::nameBytes) refuseExcess(*file, limit::nameBytes, "bytes in a tensor's name");
    if (std::ranges::count(name, '.') >= limit::nesting)
        refuseExcess(*file, limit::nesting, "parts in a tensor's name");
    if (tensor.shape.size() > limit::dimensions)
        refuseExcess(*file, limit::dimensions, concat("dimensions in ", inQuotes(name)));
    if (tensor.bytes > limit::tensorBytes ||
        std::ranges::any_of(tensor.shape, [](int64_t size) { return size > limit::tensorBytes; }))
        refuseExcess(*file, limit::tensorBytes, concat("bytes in ", inQuotes(name)));
    const size_t before = tensors.size();
    // Most files are sorted.
    const auto entry = tensors.try_emplace(tensors.end(), std::move(name), std::move(tensor));
    if (tensors.size() == before)
        refuseFile(*file, concat("gives the model a second tensor called ", inQuotes(entry->first)));
}

Json readIndexJson(const InputFile& file) {
    if (file.size() > checkpoint_limit::headerBytes)
        refuseExcess(file, checkpoint_limit::headerBytes, "bytes");
    const std::string text = readTextFile(file);
    refuseStandIn(text, file.path());
    const JsonCensus census = JsonCensus::of(text);
    if (census.widestObject > checkpoint_limit::tensors)
        refuseExcess(file, checkpoint_limit::tensors, "tensors");
    census.requireModest(utf8(file.path()));
    return parseJson(text, utf8(file.path()));
}

TensorIndex withoutWrappers(TensorIndex tensors) {
    const auto mayBeWrapped = [](const auto& entry) {
        return entry.first.starts_with('_') || entry.first.find("._") != std::string::npos;
    };
    if (std::ranges::any_of(tensors, mayBeWrapped)) {
        tensors = renamed(std::move(tensors), [](const std::string& name) {
            std::vector<std::string> segments = split(name, '.');
            segments.erase(std::remove_if(segments.begin(), segments.end() - 1, &isWrapperName),
                           segments.end() - 1);
            return join(segments, ".");
        });
    }
    if (tensors.empty()) return tensors;
    // The names are sorted, so what the first and the last share, all do.
    std::string prefix;
    while (tensors.begin()->first.starts_with(prefix + "module.") &&
           tensors.rbegin()->first.starts_with(prefix + "module."))
        prefix += "module.";
    if (prefix.empty()) return tensors;
    return renamed(std::move(tensors), [&](const std::string& name) { return name.substr(prefix.size()); });
}

void refuseFile(const InputFile& file, const std::string& cause) {
    throw InputError(concat(utf8(file.path()), " ", cause, ". Download or copy it again."));
}

void refuseExcess(const InputFile& file, int64_t limit, const std::string& things) {
    throw InputError(concat(utf8(file.path()), " has more than the limit of ", limit, " ", things,
                            ", so it is damaged or is no model. Check that it is the right file."));
}

}  // namespace layerlane
