#include "core/checkpoint/weight_names.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "core/base/module_path.h"
#include "core/checkpoint/file_store.h"
#include "core/checkpoint/limits.h"

namespace layerlane {
namespace {

constexpr std::string_view decimalDigits = "0123456789";

std::string baseName(const std::string& name) {
    return name.substr(subfolderOf(name).size());
}

std::string zeroPadded(int64_t number, size_t digits) {
    const std::string text = concat(number);
    return std::string(digits - std::min(digits, text.size()), '0') + text;
}

bool isTrainersFile(const std::string& name) {
    return std::ranges::any_of(
        std::array{".", "training_args", "optimizer", "scheduler", "rng_state", "scaler", "openvino_"},
        [base = baseName(name)](const char* start) { return base.starts_with(start); });
}

}  // namespace

bool isWeightsName(const std::string& name) {
    return std::ranges::any_of(
        std::array{".safetensors", ".sft", ".bin", ".pt", ".pth", ".ckpt", ".gguf", ".pth.tar"},
        [text = lowered(name)](const char* ending) { return text.ends_with(ending); });
}

bool isAdapterName(const std::string& name) {
    return std::ranges::count(std::array{model_file::adapterConfig, model_file::adapterWeights,
                                         model_file::adapterTorchWeights},
                              baseName(name)) > 0;
}

bool isGgufName(const std::string& name) {
    return lowered(name).ends_with(".gguf");
}

bool isProjectorName(const std::string& name) {
    return isGgufName(name) && lowered(baseName(name)).find("mmproj") != std::string::npos;
}

bool isGraphName(const std::string& name) {
    return lowered(name).ends_with(".pt2");
}

bool isShardIndexName(const std::string& name) {
    const size_t index = name.rfind(".index.");
    return index != std::string::npos && name.ends_with(".json") && isWeightsName(name.substr(0, index));
}

std::optional<ShardName> ShardName::parse(const std::string& name) {
    const size_t middle = name.rfind("-of-");
    if (middle == std::string::npos || middle == 0) return std::nullopt;
    const size_t dash = name.find_last_not_of(decimalDigits, middle - 1);
    const size_t end = name.find_first_not_of(decimalDigits, middle + 4);
    if (dash == std::string::npos || name[dash] != '-' || dash + 1 == middle || end == std::string::npos ||
        name[end] != '.' || name.find('/', end) != std::string::npos)
        return std::nullopt;
    ShardName shard;
    shard.before_ = name.substr(0, dash);
    shard.digits_ = middle - dash - 1;
    shard.countText_ = name.substr(middle, end - middle);
    shard.after_ = name.substr(end);
    shard.count_ = parseInteger(shard.countText_.substr(4)).value_or(0);
    return shard.count_ > 0 && shard.count_ <= checkpoint_limit::shards ? std::optional(shard) : std::nullopt;
}

std::string ShardName::make(const std::string& single, int64_t number, int64_t count) {
    return concat(parentPath(single), "-", zeroPadded(number, 5), "-of-", zeroPadded(count, 5), ".",
                  lastSegment(single));
}

std::string ShardName::sibling(int64_t number) const {
    return concat(before_, "-", zeroPadded(number, digits_), countText_, after_);
}

std::vector<std::string> possibleIndexNames(const std::string& name) {
    const std::string folder = subfolderOf(name);
    const auto shard = ShardName::parse(name);
    const std::string single = baseName(shard ? shard->single() : name);
    const std::string_view ending = lastSegment(single);
    const std::string_view stem = parentPath(single);
    std::vector<std::string> names;
    if (shard) names.push_back(concat(folder, single, ".index.json"));
    // "model.fp16.safetensors" has "model.safetensors.index.fp16.json".
    if (shard && !parentPath(stem).empty())
        names.push_back(concat(folder, parentPath(stem), ".", ending, ".index.", lastSegment(stem), ".json"));
    const std::string usual =
        folder + (ending == "bin" ? model_file::torchWeightsIndex : model_file::weightsIndex);
    if (std::ranges::count(names, usual) == 0 && (shard || !isUsualWeightsName(name))) names.push_back(usual);
    return names;
}

bool isUsualWeightsName(const std::string& name) {
    const std::vector<std::string> parts = split(baseName(name), '.');
    const bool hasStem =
        parts[0] == "model" || parts[0] == "pytorch_model" || parts[0] == "diffusion_pytorch_model";
    return hasStem && (isShardIndexName(name) || (parts.size() <= 3 && !ShardName::parse(name) &&
                                                  (parts.back() == "safetensors" || parts.back() == "bin")));
}

std::vector<std::string> checkpointsAmong(const std::vector<std::string>& names) {
    std::set<std::string> indexes;
    std::ranges::copy_if(names, std::inserter(indexes, indexes.end()), &isShardIndexName);
    std::set<std::string> seenSets;
    std::vector<std::string> found(indexes.begin(), indexes.end());
    for (const std::string& name : names) {
        if (!isWeightsName(name) || isTrainersFile(name) || isProjectorName(name)) continue;
        const auto shard = ShardName::parse(name);
        const bool isIndexed = shard && !name.ends_with(".gguf") &&
                               std::ranges::any_of(possibleIndexNames(name), [&](const auto& index) {
                                   return indexes.contains(index);
                               });
        if (!isIndexed && (!shard || seenSets.insert(shard->sibling(1)).second)) found.push_back(name);
    }
    std::ranges::sort(found, {}, [](const std::string& name) {
        const bool isIndex = isShardIndexName(name);
        const bool isVariant = std::ranges::count(baseName(name), '.') > (isIndex ? 3 : 1);
        return std::tuple(!isUsualWeightsName(name), isVariant,
                          name.find(".safetensors") == std::string::npos, isIndex, name);
    });
    return found;
}

}  // namespace layerlane
