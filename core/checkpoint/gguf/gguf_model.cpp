#include "core/checkpoint/gguf/gguf_model.h"

#include <algorithm>
#include <numeric>

#include "core/base/encoding_layout.h"
#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/formats/file_views.h"
#include "core/checkpoint/gguf/gguf_config.h"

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

TensorLocation reshaped(TensorLocation tensor, GgufName::Shape wanted) {
    std::vector<int64_t>& shape = tensor.shape;
    if (shape.empty() || tensor.bytes == 0) return tensor;
    const int64_t count = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
    if (wanted == GgufName::Shape::Flat) shape = {count};
    if (wanted == GgufName::Shape::Rows) shape = {count / shape.back(), shape.back()};
    if (wanted == GgufName::Shape::Convolution) shape = {count / shape.back(), 1, shape.back()};
    return tensor;
}

class GgufTensorMapper {
public:
    GgufTensorMapper(const GgufArchitecture& architecture, const GgufConfig& config, GgufModel& model)
        : architecture_(architecture), config_(config), stored_(config.tensors), model_(model) {}

    bool isUnused(std::string_view name) const {
        for (; !name.empty(); name = parentPath(name)) {
            if (config_.unused.contains(name)) return true;
        }
        return false;
    }

    void checkType(const std::string& name, const TensorLocation& tensor) const {
        const std::optional<Codec> codec = codecNamed(tensor.dtype.name);
        if (!codec || (isShiftedNorm(name) && codec != Codec::Float32)) refuseType(name);
    }

    void add(const std::string& name, const TensorLocation& tensor) {
        if (const GgufNames loose = architecture_.naming.looseEntriesOf(name); !loose.empty()) {
            addOne(name, loose.front().module, finished(name, reshaped(tensor, loose.front().shape)));
            return;
        }
        if (needsNoModule(name)) return;
        const std::string_view module = parentPath(name);
        const bool isWeight = lastSegment(name) == "weight";
        const GgufNames entries = architecture_.naming.entriesOf(module);
        if (entries.empty() || (!isWeight && lastSegment(name) != "bias"))
            refuse(name, concat(", which is not built in for ", architecture_.name));

        const bool holdsExperts = entries.front().module.find(anyExpert) != std::string::npos;
        if (tensor.bytes == 0 || tensor.shape.size() < (holdsExperts ? 2U : 1U)) refuseShape(name);
        const int64_t count = holdsExperts ? tensor.shape.front() : 1;
        if (holdsExperts && count != config_.experts)
            refuse(name, concat(" with ", count, " experts, which its keys do not call for"));
        for (int64_t expert = 0; expert < count; ++expert) {
            TensorLocation own = holdsExperts ? slicesOf(tensor, expert, 1) : tensor;
            if (holdsExperts) own.shape.erase(own.shape.begin());
            if (isWeight) own = reshaped(std::move(own), entries.front().shape);
            own = finished(name, std::move(own));
            if (isWeight) addScale(joinPath(module, "scale"), expert, count, own);
            addParts(name, own, entries, expert);
        }
    }

    /// Whole numbers stay as they are.
    void add(const GgufConfig::Placed& placed) {
        const bool isWhole = placed.tensor.dtype.name == "int32" || placed.tensor.dtype.name == "int64";
        if (!isWhole) checkType(placed.storedName, placed.tensor);
        addOne(placed.storedName, placed.name,
               isWhole ? placed.tensor : finished(placed.storedName, placed.tensor));
    }

private:
    [[noreturn]] void refuse(const std::string& name, const std::string& problem) const {
        throw NotBuiltIn(
            concat(utf8(stored_.at(name).file->path()), " holds ", inQuotes(name), problem, "."));
    }

    [[noreturn]] void refuseType(const std::string& name) const {
        refuse(name, concat(" in the type ", stored_.at(name).dtype.name,
                            ", which is not built in for it. Use another quantisation of the model"));
    }

    [[noreturn]] void refuseShape(const std::string& name) const {
        refuse(name, " in a shape that no module has");
    }

    bool needsNoModule(const std::string& name) const {
        const std::string_view slot = lastSegment(name);
        if (config_.takesRopeFactors && slot == "weight" && isRopeFactorsName(name)) return true;
        // A scale goes with its weight. That of the inputs is for kernels which round them to 4 bits.
        return (slot == "scale" || slot == "input_scale") && holdsNvfp4(joinPath(parentPath(name), "weight"));
    }

    bool holdsNvfp4(const std::string& name) const {
        const auto found = stored_.find(name);
        return found != stored_.end() && found->second.encoding.codec == Codec::NVFP4;
    }

    /// A delta-net's own norm adds nothing to its weight.
    bool isShiftedNorm(const std::string& name) const {
        return config_.hasShiftedNorms && name.find("norm") != std::string::npos &&
               !name.ends_with("ssm_norm.weight");
    }

    /// Only a matrix has an encoding, so any other tensor must be plain numbers.
    TensorLocation finished(const std::string& name, TensorLocation tensor) const {
        if (tensor.bytes == 0 || tensor.shape.empty()) refuseShape(name);
        const Codec codec = codecNamed(tensor.dtype.name).value_or(Codec::None);
        const bool isMatrix = tensor.shape.size() == 2 && !name.ends_with(".bias") && !isShiftedNorm(name);
        if (!isMatrix && isGgufBlocks(codec)) refuseType(name);
        tensor.encoding = {isMatrix ? codec : Codec::None};
        if (isShiftedNorm(name)) return viewLessOne(std::move(tensor));
        return tensor;
    }

    /// An NVFP4 matrix may have one more number that scales it, in a tensor with an entry for each expert.
    /// Gemma 4 has one under that name whatever its type, which its router applies.
    void addScale(const std::string& name, int64_t expert, int64_t experts, TensorLocation& matrix) const {
        if (matrix.encoding.codec != Codec::NVFP4) return;
        const auto scales = stored_.find(name);
        if (scales == stored_.end() || !architecture_.naming.looseEntriesOf(name).empty()) return;
        TensorLocation all = scales->second;
        if (all.dtype.name != "float32" || all.bytes != 4 * experts)
            refuse(name, concat(", which is not ", experts, " of float32"));
        all.shape = {experts};
        matrix.encoding.hasGlobalScale = true;
        matrix.sidePlanes = std::make_shared<const std::vector<TensorLocation>>(1, slicesOf(all, expert, 1));
    }

    void addParts(const std::string& name, const TensorLocation& tensor, const GgufNames& parts,
                  int64_t expert) {
        std::vector<int64_t> rows(parts.size(), tensor.shape.front() / std::ssize(parts));
        if (const auto shared = config_.sharedRows.find(parentPath(name));
            shared != config_.sharedRows.end() && shared->second.size() == parts.size())
            rows = shared->second;
        if (std::accumulate(rows.begin(), rows.end(), int64_t{0}) != tensor.shape.front())
            refuse(name, " with rows that do not divide among its projections");
        int64_t first = 0;
        for (size_t part = 0; part < parts.size(); first += rows[part++]) {
            if (rows[part] == 0) continue;
            addOne(name, joinPath(pathOfExpert(parts[part].module, expert), lastSegment(name)),
                   slicesOf(tensor, first, rows[part]));
        }
    }

    void addOne(const std::string& name, std::string own, TensorLocation tensor) {
        if (const auto [earlier, isNew] = model_.storedNames.try_emplace(own, name); !isNew)
            refuse(name,
                   concat(" beside ", inQuotes(earlier->second), ", which stands for the same weights"));
        addTensor(model_.tensors, std::move(own), std::move(tensor));
    }

    const GgufArchitecture& architecture_;
    const GgufConfig& config_;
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
    const GgufArchitecture& architecture = *ggufArchitectureNamed(keys.architecture());
    GgufConfig read(keys, stored, architecture);
    GgufTensorMapper mapper(architecture, read, *this);
    // A type that cannot run says more than the scales that come with it.
    for (const auto& [name, tensor] : stored) {
        if (!mapper.isUnused(name)) mapper.checkType(name, tensor);
    }
    for (const GgufConfig::Placed& placed : read.placed) mapper.add(placed);
    for (const auto& [name, tensor] : stored) {
        if (!mapper.isUnused(name)) mapper.add(name, tensor);
    }
    config = std::move(read.json);
}

}  // namespace layerlane
