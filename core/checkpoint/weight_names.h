#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the names of a model's files mean.
namespace layerlane {

namespace model_file {
constexpr const char* config = "config.json";
constexpr const char* generationConfig = "generation_config.json";
constexpr const char* tokenizer = "tokenizer.json";
constexpr const char* weights = "model.safetensors";
constexpr const char* weightsIndex = "model.safetensors.index.json";
constexpr const char* torchWeights = "pytorch_model.bin";
constexpr const char* torchWeightsIndex = "pytorch_model.bin.index.json";
constexpr const char* offloadIndex = "index.json";
constexpr const char* pipelineIndex = "model_index.json";
constexpr const char* graph = "model.pt2";
constexpr const char* adapterConfig = "adapter_config.json";
constexpr const char* adapterWeights = "adapter_model.safetensors";
constexpr const char* adapterTorchWeights = "adapter_model.bin";
}  // namespace model_file

/// Whether `name` has the extension of a file of tensors, such as .safetensors, .bin or .gguf.
bool isWeightsName(const std::string& name);
/// Whether it is one of the files that peft saves, in whatever folder.
bool isAdapterName(const std::string& name);
/// Whether `name` ends in .gguf.
bool isGgufName(const std::string& name);
/// Whether it is that of a GGUF with the part of a model that takes pictures or sound, an "mmproj".
bool isProjectorName(const std::string& name);
/// Whether `name` ends in .pt2, as an exported graph's does.
bool isGraphName(const std::string& name);
/// Whether `name` is that of an index of shards, such as "model.safetensors.index.json" or
/// "model.safetensors.index.fp16.json".
bool isShardIndexName(const std::string& name);

/// The parts of a shard's name, such as "model-00002-of-00005.safetensors".
class ShardName {
public:
    static std::optional<ShardName> parse(const std::string& name);
    /// In the style that transformers writes: `single` is the name that an unsharded file would have.
    static std::string make(const std::string& single, int64_t number, int64_t count);

    int64_t count() const { return count_; }
    /// The name of the shard with that number in the same set.
    std::string sibling(int64_t number) const;
    /// The name without its numbers, such as "model.safetensors".
    std::string single() const { return before_ + after_; }

private:
    std::string before_;
    std::string countText_;
    std::string after_;
    size_t digits_ = 0;
    int64_t count_ = 0;
};

/// The names that an index which lists the file `name` could have, the likeliest first.
std::vector<std::string> possibleIndexNames(const std::string& name);

/// One name for each checkpoint among the files `names`, starting with the one that transformers would
/// choose. A sharded checkpoint is named by its index, or else by its first shard. A trainer's other files,
/// such as the optimiser's state, are left out, and so are projectors.
std::vector<std::string> checkpointsAmong(const std::vector<std::string>& names);

/// Whether it is a usual name for a model's weights or their index, perhaps with a variant such as fp16.
bool isUsualWeightsName(const std::string& name);

}  // namespace layerlane
