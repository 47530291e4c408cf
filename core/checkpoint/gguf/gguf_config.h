#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/checkpoint/gguf/gguf_architecture.h"
#include "core/checkpoint/gguf/gguf_keys.h"

namespace layerlane {

/// What a GGUF computes in, unless the user chooses or all its matrices are float32.
constexpr const char* ggufComputeType = "bfloat16";

/// The config.json of the model that a GGUF holds, and what its keys say of its tensors. The architecture's
/// describe() completes it, with the help of the functions here.
class GgufConfig {
public:
    /// `stored` are the tensors under their own names. Throws InputError, naming the key, if one is faulty or
    /// asks for something that is not built in.
    GgufConfig(GgufKeys& fileKeys, const TensorIndex& stored, const GgufArchitecture& architecture);

    Json& operator[](const char* key) { return json[key]; }

    /// Whether that block has a tensor such as "attn_v.weight".
    bool has(int64_t layer, std::string_view name) const;
    bool anyLayerHas(std::string_view name) const;
    double epsilon(const char* key);
    /// A number for each layer, from a list or from one number for all. Empty if there is no such key.
    std::vector<int64_t> byLayer(std::string_view key);
    /// The same for a key that must be there.
    std::vector<int64_t> requiredByLayer(std::string_view key);

    /// Writes the sizes of attention with grouped keys, and its norms' epsilon.
    void writeAttention();
    /// Writes attention, the MLP's size, and rotary embeddings over the whole of each head.
    void writeLlamaLike();
    /// Writes rotary embeddings over as much of each head as the file says.
    void writePartialRope();
    /// Returns whether there is a window.
    bool writeWindow(int64_t usual);
    /// Unless the file lists the layers that have a window, all have one but the last of each `period`.
    void writeWindowsByLayer(int64_t usualWindow, int64_t period);
    /// Writes how many experts there are, and how many a token uses, under those keys.
    void writeExperts(const char* countKey, const char* usedKey = "num_experts_per_tok");
    /// Requires a router that takes sigmoids.
    void requireSigmoidRouter();
    /// Writes DeepSeek V3's router and the size of its experts.
    void writeGroupedExperts();

    /// Notes how many rows of a block's joined tensor, such as "attn_qkv", each of its modules has.
    void shareRows(int64_t layer, std::string_view name, std::vector<int64_t> rows);
    /// Notes that nothing uses these modules of a block, which some files have.
    void leaveOut(int64_t layer, std::initializer_list<const char*> names);
    /// The tensor of that name, which is left out from now on. Throws InputError if there is none.
    const TensorLocation& take(const std::string& name);

    /// A tensor that the names alone cannot place.
    struct Placed {
        /// As the modules have it, and what the file calls it.
        std::string name;
        std::string storedName;
        TensorLocation tensor;
    };

    GgufKeys& keys;
    const TensorIndex& tensors;
    Json json;
    /// The file's blocks, and those of them that are the model's layers.
    int64_t blocks;
    int64_t layers;
    int64_t hidden;
    int64_t heads;
    int64_t headSize;
    int64_t experts = 0;

    /// Whether the converter has added to the norms the 1 that their modules add themselves.
    bool hasShiftedNorms = false;
    /// Whether the tensors that scale the rotary frequencies are part of the config.
    bool takesRopeFactors = false;
    /// By the names of joined tensors, less ".weight". The parts of any other are equal.
    std::map<std::string, std::vector<int64_t>, std::less<>> sharedRows;
    /// The tensors, modules and blocks that are left out.
    std::set<std::string, std::less<>> unused;
    std::vector<Placed> placed;

private:
    int64_t draftBlocks();
    void writeSizes();
    void writeSampling();
};

}  // namespace layerlane
