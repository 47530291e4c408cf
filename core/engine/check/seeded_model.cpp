#include "core/engine/check/seeded_model.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <cmath>

#include "core/base/encoding_layout.h"
#include "core/base/module_path.h"
#include "core/checkpoint/folder/model_folder.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/models/families.h"
#include "core/nn/dtypes.h"
#include "core/nn/outline_of.h"

namespace layerlane::check {
namespace {

/// The largest numbers that the 8-bit weights hold before they are scaled.
constexpr double float8Range = 400;
constexpr double float4Range = 6;

/// Draws weights under which each product keeps its input's variance, so that every layer shows in the
/// logits.
class SeededWeights {
public:
    explicit SeededWeights(const Json& config)
        : experts_(config.value("num_experts", int64_t{0})),
          normsAddOne_(config["model_type"] == "gemma3_text" || config["model_type"] == "qwen3_5_text") {}

    void write(AtomicFile& file, const OutlineTensor& tensor, const OutlineModule& owner) {
        const at::ScalarType dtype = toScalarType(DType::named(tensor.dtype).value_or(DType()));
        // Drawing billions of numbers would take minutes, so a large matrix repeats its first rows.
        constexpr int64_t mostDrawn = int64_t{4} << 20;
        std::vector<int64_t> shape = tensor.shape;
        if (tensor.elements() > mostDrawn) shape.front() = mostDrawn / tensor.width / 4 + 1;
        at::Tensor values = draw(tensor, shape, owner.tensors.front().width);
        if (experts_ > 0) makeRoutingDecisive(tensor.name, values);
        values = values.to(dtype);
        for (int64_t row = 0; row < tensor.shape.front(); row += shape.front())
            writeTensor(file, values.slice(0, 0, tensor.shape.front() - row));
    }

    /// Writes one plane of a quantised matrix, whose weights then are as large as those of the others.
    void write(AtomicFile& file, const OutlineTensor& matrix, const Plane& plane) {
        writeTensor(file, draw(matrix, plane).to(toScalarType(plane.dtype)));
    }

private:
    at::Tensor draw(const OutlineTensor& matrix, const Plane& plane) {
        const Encoding& encoding = matrix.encoding;
        if (plane.role == PlaneRole::GlobalScale) return at::ones(plane.shape);
        if (plane.role == PlaneRole::GroupIndex)
            return uniform(plane.shape, 0, 1).argsort().floor_divide(encoding.groupInputs);
        if (plane.role == PlaneRole::Scales) {
            const double largest = encoding.codec == Codec::Float8 ? float8Range
                                   : encoding.bits > 0             ? 1 << encoding.bits
                                   : encoding.codec == Codec::Int8 ? 1
                                                                   : float4Range;
            return uniform(plane.shape, 0.7, 1.3) *
                   (std::sqrt(3 / static_cast<double>(matrix.width)) / largest);
        }
        if (encoding.codec == Codec::Float8) return uniform(plane.shape, -float8Range, float8Range);
        // Any bytes will do for the rest.
        return uniform({plane.bytes}, 0, 255.5).to(at::kByte).view(toScalarType(plane.dtype));
    }

    at::Tensor uniform(const std::vector<int64_t>& shape, double least, double most) {
        return at::empty(shape).uniform_(least, most, random_);
    }

    at::Tensor draw(const OutlineTensor& tensor, const std::vector<int64_t>& shape, int64_t inputs) {
        const double bound = std::sqrt(3 / static_cast<double>(inputs));
        // Some of a delta-net's heads remember for long. Its own norm never adds 1.
        if (tensor.name.ends_with("A_log")) return uniform(shape, -5, 0);
        const bool addsOne = normsAddOne_ && !tensor.name.ends_with("linear_attn.norm.weight");
        if (shape.size() == 1) return addsOne ? at::zeros(shape) : at::ones(shape);
        // T5 does not scale its scores, and counts on small queries instead.
        return uniform(shape, -bound, bound) / (tensor.name.ends_with(".q.weight") ? 8 : 1);
    }

    /// Rounding could tip a near tie between experts, and send the CPU and the card different ways. So a
    /// token's embedding ranks the experts in its first few elements, no layer writes there, and the routers
    /// read only those.
    void makeRoutingDecisive(const std::string& name, at::Tensor& values) {
        if (name.ends_with("embed_tokens.weight")) {
            const at::Tensor ranks = uniform({values.size(0), experts_}, 0, 1).argsort();
            values.slice(1, 0, experts_).copy_(ranks / experts_);
        } else if (name.ends_with("mlp.gate.weight")) {
            values = at::eye(experts_, values.size(1));
        } else if (name.ends_with("o_proj.weight") || name.ends_with("down_proj.weight")) {
            values.slice(0, 0, experts_).zero_();
        }
    }

    int64_t experts_;
    bool normsAddOne_;
    at::Generator random_ = at::detail::createCPUGenerator(1);
};

Json smallDenseConfig(const char* type) {
    return changed(
        denseConfig(),
        {{"model_type", type}, {"vocab_size", 1024}, {"intermediate_size", 256}, {"num_hidden_layers", 2}});
}

}  // namespace

Json changed(Json config, const Json& changes) {
    config.update(changes);
    return config;
}

Json denseConfig() {
    return {{"model_type", "llama"},  {"vocab_size", 12288},       {"hidden_size", 256},
            {"head_dim", 128},        {"num_attention_heads", 4},  {"num_key_value_heads", 2},
            {"num_hidden_layers", 4}, {"intermediate_size", 2048}, {"max_position_embeddings", 8192},
            {"eos_token_id", nullptr}};
}

Json expertConfig() {
    return changed(denseConfig(), {{"model_type", "qwen3_moe"},
                                   {"vocab_size", 1024},
                                   {"head_dim", 64},
                                   {"num_experts", 8},
                                   {"num_experts_per_tok", 2},
                                   {"moe_intermediate_size", 128},
                                   {"norm_topk_prob", true}});
}

Json slidingConfig() {
    return changed(denseConfig(), {{"model_type", "gemma3_text"},
                                   {"vocab_size", 1024},
                                   {"head_dim", 256},
                                   {"num_attention_heads", 2},
                                   {"num_key_value_heads", 1},
                                   {"intermediate_size", 512},
                                   {"query_pre_attn_scalar", 256},
                                   {"sliding_window", 16},
                                   {"sliding_window_pattern", 2}});
}

Json recurrentConfig() {
    return changed(
        smallDenseConfig("qwen3_5_text"),
        {{"full_attention_interval", 2}, {"linear_num_key_heads", 1}, {"linear_num_value_heads", 2}});
}

Json latentConfig() {
    return changed(smallDenseConfig("deepseek_v3"), {{"first_k_dense_replace", 2}, {"q_lora_rank", 128}});
}

Json sinkConfig() {
    // Both experts are always chosen, so rounding cannot tip the choice.
    return changed(
        smallDenseConfig("gpt_oss"),
        {{"head_dim", 64}, {"sliding_window", 16}, {"num_local_experts", 2}, {"num_experts_per_tok", 2}});
}

Json encoderDecoderConfig() {
    return {{"model_type", "t5"},     {"vocab_size", 1024},
            {"d_model", 256},         {"d_kv", 64},
            {"num_heads", 4},         {"d_ff", 512},
            {"num_layers", 3},        {"num_decoder_layers", 3},
            {"pad_token_id", 0},      {"decoder_start_token_id", 0},
            {"eos_token_id", nullptr}};
}

Json quantisedConfig(const Json& settings) {
    return changed(denseConfig(), {{"vocab_size", 1024}, {"quantization_config", settings}});
}

void writeSeededModel(const Json& config, const std::string& dtype, const std::filesystem::path& folder,
                      const Progress& progress) {
    const Outline outline = outlineOf(*buildModel(JsonView(config, "The check's model"),
                                                  {toScalarType(DType::named(dtype).value_or(DType()))}));
    SeededWeights weights(config);
    std::vector<TensorToWrite> tensors;
    for (const OutlineModule& module : outline.modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            if (tensor.name != tensor.storage) continue;
            if (tensor.encoding) {
                EncodingLayout layout(tensor.encoding, tensor.shape[0], tensor.shape[1]);
                layout.sides.push_back(layout.values);
                for (const Plane& plane : layout.sides)
                    tensors.push_back({joinPath(module.path, plane.name), plane.dtype, plane.shape,
                                       [&, plane](AtomicFile& file) { weights.write(file, tensor, plane); }});
                continue;
            }
            tensors.push_back({tensor.name, DType::named(tensor.dtype).value_or(DType()), tensor.shape,
                               [&](AtomicFile& file) {
                                   progress.report("Writing", file.size(), outline[rootModule].bytes);
                                   weights.write(file, tensor, module);
                               }});
        }
    }
    writeSafetensors(folder / model_file::weights, tensors);
    writeTextFile(folder / model_file::config, dumpJson(changed(config, {{"dtype", dtype}})));
}

}  // namespace layerlane::check
