#include "core/checkpoint/quantisation/stored_planes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "core/base/encoding_layout.h"
#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/checkpoint/quantisation/methods.h"

namespace layerlane {
namespace {

constexpr std::string_view quantStatePrefix = "weight.quant_state.bitsandbytes__";

std::string contentsOf(const TensorLocation& tensor) {
    return tensor.file->readString(tensor.offset, tensor.bytes);
}

/// Whether all its bytes are `value`. One that has not been downloaded is taken on trust, until it has been.
bool isFilledWith(const TensorLocation& tensor, char value) {
    if (tensor.file->isRemote()) return true;
    for (int64_t done = 0; done < tensor.bytes; done += mebibyte) {
        const std::string piece =
            tensor.file->readString(tensor.offset + done, std::min(mebibyte, tensor.bytes - done));
        if (piece.find_first_not_of(value) != std::string::npos) return false;
    }
    return true;
}

std::vector<int64_t> withoutOnes(std::vector<int64_t> shape) {
    std::erase(shape, 1);
    return shape;
}

/// How many of `size` outputs or inputs share a scale, given that there are `groups`. If the last group is
/// short, only the size that the config has `stated` can tell. That is also the answer if nothing fits.
int groupSizeOf(int64_t size, int64_t groups, int stated) {
    if (groups == (stated > 0 ? (size + stated - 1) / stated : 1)) return stated;
    if (groups == 1) return 0;
    return groups > 0 && size % groups == 0 && size / groups <= largestScaleGroup
               ? static_cast<int>(size / groups)
               : stated;
}

/// The tensors below one layer's path, and the encoding that they turn out to have.
class StoredLayer {
public:
    StoredLayer(TensorIndex tensors, std::string path, const LinearLayer& layer,
                const QuantisationConfig& config)
        : tensors_(std::move(tensors)),
          path_(std::move(path)),
          layer_(layer),
          stated_(config.chosen.find(layer.paths).value_or(config.usual)) {}

    TensorLocation gathered() {
        const Encoding encoding = recognise();
        if (!decodesBits(encoding)) refuse(concat("in ", int{encoding.bits}, " bits"));
        if (!canEncode(encoding, layer_.outputs, layer_.inputs))
            refuse(concat("as ", nameOf(encoding), " with the shape ",
                          formatShape({layer_.outputs, layer_.inputs}), " and groups of ",
                          encoding.groupInputs));
        const EncodingLayout layout(encoding, layer_.outputs, layer_.inputs);
        TensorLocation entry = checked(layout.values, encoding);
        std::vector<TensorLocation> sides;
        for (const Plane& plane : layout.sides) {
            sides.push_back(checked(plane, encoding));
            if (plane.role == PlaneRole::GroupIndex) checkGroupIndex(plane, encoding);
        }
        refuseOtherTensors(layout);
        entry.dtype = DType{"quantised"};
        entry.shape = {layer_.outputs, layer_.inputs};
        entry.encoding = encoding;
        entry.sidePlanes = std::make_shared<const std::vector<TensorLocation>>(std::move(sides));
        entry.gatheredFrom = std::make_shared<const TensorIndex>(std::move(tensors_));
        return entry;
    }

private:
    /// DeepSeek V4 has a shorter name for its blocks' scales.
    std::string_view storedName(std::string_view name) const {
        return name == "weight_scale_inv" && !tensors_.contains(name) && tensors_.contains("scale") ? "scale"
                                                                                                    : name;
    }

    bool has(std::string_view name) const { return tensors_.contains(storedName(name)); }

    const TensorLocation& required(std::string_view name) const {
        const auto found = tensors_.find(storedName(name));
        if (found != tensors_.end()) return found->second;
        throw InputError(concat(utf8(tensors_.begin()->second.file->path()), " has ", inQuotes(path_),
                                " quantised, but the checkpoint lacks ", inQuotes(joinPath(path_, name)),
                                ". Use the complete checkpoint."));
    }

    [[noreturn]] void refuse(const std::string& how) const {
        throw NotBuiltIn(notBuiltInQuantisation(concat("so that ", inQuotes(path_), " is stored ", how)));
    }

    [[noreturn]] void refuseType(std::string_view name) const {
        refuse(concat("with its ", inQuotes(name), " in ", required(name).dtype.name));
    }

    [[noreturn]] void refuseShape(std::string_view name, const std::vector<int64_t>& shape,
                                  const std::string& wanted) const {
        throw InputError(concat(utf8(required(name).file->path()), " holds ", inQuotes(joinPath(path_, name)),
                                " with shape ", formatShape(shape),
                                ", but the model's configuration calls for ", wanted,
                                ". Use the config.json that came with these weights."));
    }

    /// The names of the planes tell the format, and their types and shapes the rest.
    Encoding recognise() const {
        if (has("qweight")) return recogniseWords();
        if (has("weight.absmax")) return recogniseTable();
        if (has("weight_packed")) {
            return required("weight_packed").dtype.name == "int32"
                       ? recognisePackedIntegers()
                       : recogniseFloat4(Dialect::CompressedTensors);
        }
        const std::string_view type = required("weight").dtype.name;
        if (has("SCB")) {
            // Old versions could save rows rearranged for one kind of card.
            if (has("weight_format") && !isFilledWith(required("weight_format"), 0))
                refuse("in a card's own order");
            return {Codec::Int8, Dialect::Bitsandbytes, ScaleType::Float32};
        }
        if (type == "uint8") return recogniseFloat4(Dialect::ModelOpt);
        // DeepSeek V4's experts have two weights in each of these.
        if (type == "int8" && has("weight_scale_inv") &&
            2 * required("weight").bytes == layer_.outputs * layer_.inputs)
            return recogniseFloat4(Dialect::BlockFloat8, "weight_scale_inv");
        if (type != "int8" && type != "float8_e4m3fn") refuseType("weight");
        const Codec codec = type == "int8" ? Codec::Int8 : Codec::Float8;
        if (has("weight_scale_inv")) return withScales({codec, Dialect::BlockFloat8}, "weight_scale_inv");
        return withScales(
            {codec, stated_.dialect == Dialect::ModelOpt ? Dialect::ModelOpt : Dialect::CompressedTensors},
            "weight_scale");
    }

    ScaleType scaleTypeOf(std::string_view name) const {
        const std::string_view type = required(name).dtype.name;
        if (type == "float32") return ScaleType::Float32;
        if (type == "bfloat16") return ScaleType::BFloat16;
        if (type == "float16") return ScaleType::Float16;
        if (type == "float8_e4m3fn") return ScaleType::Float8;
        if (type == "uint8" || type == "float8_e8m0fnu") return ScaleType::PowerOfTwo;
        refuseType(name);
    }

    /// `encoding` with the type and the groups of a plane of scales that has a row for each group of outputs.
    Encoding withScales(Encoding encoding, std::string_view name) const {
        const TensorLocation& scales = required(name);
        encoding.scales = scaleTypeOf(name);
        const int64_t rows = scales.shape.empty() ? 1 : scales.shape.front();
        const int64_t columns = rows > 0 ? scales.bytes / (scales.dtype.bits / 8) / rows : 0;
        const bool hasUsualBlocks = !stated_ && encoding.dialect == Dialect::BlockFloat8;
        encoding.groupInputs =
            groupSizeOf(layer_.inputs, columns, hasUsualBlocks ? usualFloat8Block : stated_.groupInputs);
        encoding.groupOutputs =
            groupSizeOf(layer_.outputs, rows, hasUsualBlocks ? usualFloat8Block : stated_.groupOutputs);
        return encoding;
    }

    /// The bits of each weight, from the size of the plane of values.
    unsigned char bitsIn(std::string_view name) const {
        const int64_t bits = required(name).bytes * 8 / layer_.outputs / layer_.inputs;
        if (bits < 1 || bits > 8 || bits * layer_.outputs * layer_.inputs != required(name).bytes * 8)
            refuseShape(name, required(name).shape,
                        concat("a matrix of ", formatShape({layer_.outputs, layer_.inputs})));
        return static_cast<unsigned char>(bits);
    }

    Encoding recogniseWords() const {
        // GPTQ's two versions look the same.
        if (!storesTranspose(stated_.codec))
            throw InputError(concat(utf8(required("qweight").file->path()), " holds ",
                                    inQuotes(joinPath(path_, "qweight")),
                                    ", but no quantization_config says how it is packed. Use the config.json "
                                    "that came with these weights."));
        const std::vector<int64_t>& scales = required("scales").shape;
        return {.codec = stated_.codec,
                .dialect = stated_.dialect,
                .scales = scaleTypeOf("scales"),
                .bits = bitsIn("qweight"),
                .hasZeros = true,
                .hasGroupIndex = has("g_idx"),
                .groupInputs =
                    groupSizeOf(layer_.inputs, scales.empty() ? 1 : scales.front(), stated_.groupInputs)};
    }

    Encoding recognisePackedIntegers() const {
        Encoding encoding = withScales({Codec::PackedIntegers, Dialect::CompressedTensors}, "weight_scale");
        encoding.bits = bitsIn("weight_packed");
        encoding.hasZeros = stated_.hasZeros ||
                            (has("weight_zero_point") && required("weight_zero_point").dtype.name == "int32");
        // An index that was never set is all -1.
        encoding.hasGroupIndex = has("weight_g_idx") && (required("weight_g_idx").file->isRemote() ||
                                                         !isFilledWith(required("weight_g_idx"), '\xff'));
        if (encoding.hasZeros && encoding.groupOutputs != 1) refuse("with zero points that rows share");
        return encoding;
    }

    Encoding recogniseFloat4(Dialect dialect, std::string_view scales = "weight_scale") const {
        Encoding encoding = withScales({Codec::PackedFloat4, dialect}, scales);
        encoding.hasGlobalScale = encoding.scales == ScaleType::Float8;
        if (!encoding.hasGlobalScale && encoding.scales != ScaleType::PowerOfTwo) refuseType(scales);
        return encoding;
    }

    /// bitsandbytes describes a 4-bit matrix in JSON, which it saves as a tensor of bytes.
    Encoding recogniseTable() const {
        const bool isNested = has("weight.nested_absmax");
        Encoding encoding{.codec = Codec::Table4,
                          .dialect = Dialect::Bitsandbytes,
                          .scales = isNested ? ScaleType::Nested : ScaleType::Float32};
        const std::string fp4 = concat(quantStatePrefix, "fp4");
        const std::string name = has(fp4) ? fp4 : concat(quantStatePrefix, "nf4");
        const TensorLocation& stored = required(name);
        // A request for each layer would take minutes, and the sizes are known without.
        if (stored.file->isRemote()) {
            const TensorLocation& scales = required("weight.absmax");
            encoding.groupInputs =
                groupSizeOf(layer_.outputs * layer_.inputs, scales.bytes / (isNested ? 1 : 4), 64);
            return encoding;
        }
        if (stored.bytes > 4 * kibibyte) refuseExcess(*stored.file, 4 * kibibyte, "bytes in a quant_state");
        const std::string source = concat(inQuotes(joinPath(path_, name)), " in ", utf8(stored.file->path()));
        const Json json = parseJson(contentsOf(stored), source);
        const JsonView state(json, source);
        if (const std::vector<int64_t> shape = state["shape"].integers();
            shape != std::vector{layer_.outputs, layer_.inputs})
            refuseShape("weight", shape, formatShape({layer_.outputs, layer_.inputs}));
        encoding.groupInputs = static_cast<int>(state["blocksize"].integer(1, largestScaleGroup));
        if (!isNested) return encoding;
        if (state["nested_blocksize"].integer() != 256) state["nested_blocksize"].expectBuiltIn("256");
        const double offset = state["nested_offset"].number();
        if (std::abs(offset) > 1e38) state["nested_offset"].expect("a number that float32 can hold");
        encoding.scaleOffset = static_cast<float>(offset);
        return encoding;
    }

    /// The stored plane, with the type and the shape that the layout gives it.
    TensorLocation checked(const Plane& plane, const Encoding& encoding) const {
        TensorLocation stored = required(plane.name);
        // bitsandbytes saves its bytes as one column, and may give them any type.
        const bool isFlat = encoding.codec == Codec::Table4 && plane.role == PlaneRole::Values;
        const bool isExponent = plane.role == PlaneRole::Scales && encoding.scales == ScaleType::PowerOfTwo;
        const bool isSignedPairs = encoding.codec == Codec::PackedFloat4 && plane.role == PlaneRole::Values &&
                                   stored.dtype.name == "int8";
        if (!isFlat && !isExponent && !isSignedPairs && stored.dtype != plane.dtype) refuseType(plane.name);
        if (stored.bytes != plane.bytes || (!isFlat && withoutOnes(stored.shape) != withoutOnes(plane.shape)))
            refuseShape(plane.name, stored.shape, formatShape(plane.shape));
        stored.dtype = plane.dtype;
        stored.shape = plane.shape;
        return stored;
    }

    void checkGroupIndex(const Plane& plane, const Encoding& encoding) const {
        const TensorLocation& stored = required(plane.name);
        if (stored.file->isRemote()) return;
        const int64_t size = encoding.groupInputs > 0 ? encoding.groupInputs : layer_.inputs;
        const int64_t groups = (layer_.inputs + size - 1) / size;
        std::vector<int32_t> index(static_cast<size_t>(layer_.inputs));
        stored.file->read(stored.offset, std::as_writable_bytes(std::span(index)));
        if (std::ranges::any_of(index, [&](int32_t group) { return group < 0 || group >= groups; }))
            refuseFile(*stored.file, concat("has a number in ", inQuotes(joinPath(path_, plane.name)),
                                            " that is none of its ", groups, " groups"));
    }

    /// A tensor that is not understood may change what the weights mean.
    void refuseOtherTensors(const EncodingLayout& layout) const {
        const auto storedNameOf = [&](const Plane& plane) { return storedName(plane.name); };
        for (const auto& [name, tensor] : tensors_) {
            if (name == layout.values.name || std::ranges::count(layout.sides, name, storedNameOf) > 0 ||
                isQuantisersNote(name) || name == "bias")
                continue;
            // Earlier versions of compressed-tensors saved these two even where they have no effect.
            if (name == "weight_zero_point" && isFilledWith(tensor, 0)) continue;
            if (name == "weight_g_idx" && isFilledWith(tensor, '\xff')) continue;
            refuse(concat("with a tensor ", inQuotes(name), " in ", tensor.dtype.name));
        }
    }

    /// By their names below the path.
    TensorIndex tensors_;
    std::string path_;
    const LinearLayer& layer_;
    /// What the config says of a layer with this path, if it is quantised.
    Encoding stated_;
};

}  // namespace

bool holdsPlanes(const TensorIndex& tensors, const std::string& path) {
    constexpr auto names = std::to_array<std::string_view>(
        {"qweight", "weight_packed", "weight.absmax", "SCB", "weight_scale_inv", "weight_scale"});
    // Beside a matrix of floats, a tensor of that name is the model's own.
    if (tensors.contains(joinPath(path, "scale"))) {
        const auto matrix = tensors.find(joinPath(path, "weight"));
        if (matrix != tensors.end() && matrix->second.dtype.bits == 8) return true;
    }
    return std::ranges::any_of(names,
                               [&](std::string_view name) { return tensors.contains(joinPath(path, name)); });
}

void gatherPlanes(TensorIndex& tensors, const std::string& path, const LinearLayer& layer,
                  const QuantisationConfig& config) {
    const std::string prefix = joinPath(path, "");
    TensorIndex own;
    for (auto entry = tensors.lower_bound(prefix);
         entry != tensors.end() && entry->first.starts_with(prefix);) {
        std::string name = entry->first.substr(prefix.size());
        // AutoGPTQ saved a bias of zeros for a layer that has none.
        const bool isModels = name == "bias" && (layer.hasBias || !isFilledWith(entry->second, 0));
        if (!isModels) own.emplace(std::move(name), std::move(entry->second));
        entry = isModels ? std::next(entry) : tensors.erase(entry);
    }
    tensors.emplace(prefix + "weight", StoredLayer(std::move(own), path, layer, config).gathered());
}

bool isQuantisersNote(std::string_view name) {
    constexpr auto notes = std::to_array<std::string_view>(
        {"weight_format", "weight_shape", "activation_scale", "act_scale", "input_scale", "input_zero_point",
         "input_global_scale", "output_scale", "output_zero_point", "q_scale", "k_scale", "v_scale",
         "kv_scale", "q_zero_point", "k_zero_point", "v_zero_point", "k_bias", "v_bias", "prob_scale"});
    return std::ranges::count(notes, lastSegment(name)) > 0 ||
           name.find(quantStatePrefix) != std::string::npos;
}

bool isQuantisersTensor(std::string_view name) {
    constexpr auto planes = std::to_array<std::string_view>(
        {"SCB", "scales", "weight_scale_2", "absmax", "nested_absmax", "quant_map", "nested_quant_map"});
    return isQuantisersNote(name) || std::ranges::count(planes, lastSegment(name)) > 0 ||
           name.ends_with("_scale") || name.ends_with("_scale_inv");
}

}  // namespace layerlane
