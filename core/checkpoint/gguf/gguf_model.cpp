#include "core/checkpoint/gguf/gguf_model.h"

#include <algorithm>
#include <numeric>

#include "core/base/encoding_layout.h"
#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/formats/file_views.h"
#include "core/checkpoint/gguf/gguf_config.h"
#include "core/checkpoint/gguf/gguf_names.h"

namespace layerlane {
namespace {

/// `count` of the slices along the first dimension of a tensor, starting with slice `first`.
TensorLocation slicesOf(TensorLocation tensor, int64_t first, int64_t count) {
    const int64_t sliceBytes = tensor.bytes / tensor.shape.front();
    tensor.shape.front() = count;
    tensor.offset += first * sliceBytes;
    tensor.bytes = count * sliceBytes;
    return tensor;
}

class GgufTensorMapper {
public:
    GgufTensorMapper(const std::string& architecture, const TensorIndex& stored, GgufModel& model)
        : architecture_(architecture), naming_(*ggufNamingOf(architecture)), stored_(stored), model_(model) {}

    void checkType(const std::string& name, const TensorLocation& tensor) const {
        const std::optional<Codec> codec = codecNamed(tensor.dtype.name);
        const bool isMatrix = tensor.shape.size() > 1 && !name.ends_with(".bias");
        if (!codec || (!isMatrix && isGgufBlocks(*codec)) || (isShiftedNorm(name) && codec != Codec::Float32))
            refuse(name, concat(" in the type ", tensor.dtype.name,
                                ", which is not built in for it. Use another quantisation of the model"));
    }

    void add(const std::string& name, const TensorLocation& tensor) {
        const std::string_view module = parentPath(name);
        const std::string_view slot = lastSegment(name);
        if (needsNoModule(name)) return;
        const std::vector<std::string> paths = naming_.modulesOf(module);
        if (paths.empty() || (slot != "weight" && slot != "bias"))
            refuse(name, concat(", which is not built in for ", architecture_));

        const bool holdsExperts = paths.front().find(anyExpert) != std::string::npos;
        const size_t rank = tensor.shape.size() - (holdsExperts ? 1 : 0);
        if (tensor.bytes == 0 || (rank != 2 && (rank != 1 || holdsExperts)))
            refuse(name, " in a shape that no module has");
        const int64_t count = holdsExperts ? tensor.shape.front() : 1;
        if (holdsExperts && count != model_.config.value("num_local_experts", int64_t{0}))
            refuse(name, concat(" with ", count, " experts, which its keys do not call for"));
        for (int64_t expert = 0; expert < count; ++expert) {
            TensorLocation own = holdsExperts ? slicesOf(tensor, expert, 1) : tensor;
            if (holdsExperts) own.shape.erase(own.shape.begin());
            if (rank == 2) own.encoding = {codecNamed(own.dtype.name).value_or(Codec::None)};
            if (rank == 1 && isShiftedNorm(name)) own = viewLessOne(std::move(own));
            if (slot == "weight") addScale(joinPath(module, "scale"), expert, count, own);
            addParts(name, own, paths, expert);
        }
    }

private:
    [[noreturn]] void refuse(const std::string& name, const std::string& problem) const {
        throw NotBuiltIn(
            concat(utf8(stored_.at(name).file->path()), " holds ", inQuotes(name), problem, "."));
    }

    bool needsNoModule(const std::string& name) const {
        const std::string_view slot = lastSegment(name);
        const bool takesFactors = architecture_ == "llama" || architecture_ == "phi3";
        if (takesFactors && slot == "weight" && isRopeFactorsName(name)) return true;
        // A scale goes with its weight. That of the inputs is for kernels which round them to 4 bits.
        return (slot == "scale" || slot == "input_scale") && holdsNvfp4(joinPath(parentPath(name), "weight"));
    }

    bool holdsNvfp4(const std::string& name) const {
        const auto found = stored_.find(name);
        return found != stored_.end() && found->second.encoding.codec == Codec::NVFP4;
    }

    /// The converter has added to Gemma's norms the 1 that its modules add themselves.
    bool isShiftedNorm(const std::string& name) const {
        return architecture_.starts_with("gemma") && name.ends_with("norm.weight");
    }

    /// An NVFP4 matrix may have one more number that scales it, in a tensor with an entry for each expert.
    void addScale(const std::string& name, int64_t expert, int64_t experts, TensorLocation& matrix) const {
        const auto scales = stored_.find(name);
        if (scales == stored_.end() || matrix.encoding.codec != Codec::NVFP4) return;
        TensorLocation all = scales->second;
        if (all.dtype.name != "float32" || all.bytes != 4 * experts)
            refuse(name, concat(", which is not ", experts, " of float32"));
        all.shape = {experts};
        matrix.encoding.hasGlobalScale = true;
        matrix.sidePlanes = std::make_shared<const std::vector<TensorLocation>>(1, slicesOf(all, expert, 1));
    }

    /// How many of a tensor's rows each of its modules has: queries, keys and values; a gate and an up
    /// projection; or just one module.
    std::vector<int64_t> rowsOfParts(size_t parts, int64_t rows) const {
        if (parts < 3) return std::vector<int64_t>(parts, rows / static_cast<int64_t>(parts));
        const auto width = [&](const char* heads) {
            return std::min(
                model_.config.at(heads).get<int64_t>() * model_.config.at("head_dim").get<int64_t>(), rows);
        };
        return {width("num_attention_heads"), width("num_key_value_heads"), width("num_key_value_heads")};
    }

    void addParts(const std::string& name, const TensorLocation& tensor,
                  const std::vector<std::string>& paths, int64_t expert) {
        const std::vector<int64_t> rows = rowsOfParts(paths.size(), tensor.shape.front());
        if (std::accumulate(rows.begin(), rows.end(), int64_t{0}) != tensor.shape.front())
            refuse(name, " with rows that do not divide among its projections");
        int64_t first = 0;
        for (size_t part = 0; part < paths.size(); first += rows[part++]) {
            std::string own = joinPath(pathOfExpert(paths[part], expert), lastSegment(name));
            if (const auto [earlier, isNew] = model_.storedNames.try_emplace(own, name); !isNew)
                refuse(name,
                       concat(" beside ", inQuotes(earlier->second), ", which stands for the same weights"));
            addTensor(model_.tensors, std::move(own), slicesOf(tensor, first, rows[part]));
        }
    }

    const std::string& architecture_;
    const GgufNaming& naming_;
    const TensorIndex& stored_;
    GgufModel& model_;
};

std::string blockTypesOf(const TensorIndex& tensors) {
    std::map<std::string, int64_t> bytes;
    for (const auto& [name, tensor] : tensors) {
        if (isGgufBlocks(tensor.encoding.codec)) bytes[std::string(tensor.dtype.name)] += tensor.bytes;
    }
    std::vector<std::string> types;
    types.reserve(bytes.size());
    for (const auto& [type, total] : bytes) types.push_back(type);
    std::ranges::sort(types, {}, [&](const std::string& type) { return std::pair(-bytes.at(type), type); });
    return join(types, ", ");
}

}  // namespace

GgufModel::GgufModel(const GgufMetadata& metadata, const TensorIndex& stored)
    : quantisation(blockTypesOf(stored)) {
    GgufKeys keys(metadata);
    config = ggufConfig(keys, stored);
    GgufTensorMapper mapper(keys.architecture(), stored, *this);
    // A type that cannot run says more than the scales that come with it.
    for (const auto& [name, tensor] : stored) mapper.checkType(name, tensor);
    for (const auto& [name, tensor] : stored) mapper.add(name, tensor);
}

}  // namespace layerlane
