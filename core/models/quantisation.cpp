#include "core/models/quantisation.h"

#include <algorithm>

#include "core/base/module_path.h"
#include "core/models/config_limits.h"
#include "core/nn/dtypes.h"

namespace layerlane {

Quantisation::Quantisation(const JsonView& config, std::shared_ptr<const TensorIndex> stored)
    : stored_(std::move(stored)) {
    const JsonView settings = config["quantization_config"];
    if (!settings) return;
    const std::string method = settings["quant_method"].textOr("bitsandbytes");
    if (method == "bitsandbytes" && settings["load_in_8bit"].flagOr(false)) {
        method_ = Method::Int8;
    } else if (const JsonView size = settings["weight_block_size"];
               method == "fp8" && (size || !size.exists())) {
        method_ = Method::Float8;
        const std::vector<int64_t> sizes =
            size ? size.integers(1, config_limit::inner) : std::vector{blocks_.rows, blocks_.columns};
        if (sizes.size() != 2) size.expect("two numbers");
        blocks_ = {sizes[0], sizes[1]};
    } else {
        throw NotBuiltIn(
            concat("It is quantised by ", inQuotes(method),
                   " in a way that is not built in. To run it, use the unquantised model, or one in "
                   "bitsandbytes' 8 bits or in block-scaled FP8."));
    }
    const JsonView skipped =
        settings[method_ == Method::Int8 ? "llm_int8_skip_modules" : "modules_to_not_convert"];
    for (const JsonView& name : skipped.elements()) skipped_.push_back(name.text());
    if (!skipped) skipped_ = {"lm_head"};
}

std::string Quantisation::name() const {
    return method_ == Method::Int8     ? "bitsandbytes 8-bit"
           : method_ == Method::Float8 ? "block-scaled FP8"
                                       : "";
}

const TensorLocation* Quantisation::findTensor(const std::string& path, const char* name) const {
    if (!stored_) return nullptr;
    // Some checkpoints leave out the first part of the path.
    for (const std::string& module : {path, path.substr(path.find('.') + 1)}) {
        if (const auto found = stored_->find(joinPath(module, name)); found != stored_->end())
            return &found->second;
    }
    return nullptr;
}

bool Quantisation::covers(const std::string& path) const {
    if (method_ == Method::None) return false;
    if (stored_) {
        const TensorLocation* weight = findTensor(path, "weight");
        return weight != nullptr && weight->dtype.bits == 8;
    }
    return std::ranges::none_of(skipped_, [dotted = concat(".", path, ".")](const std::string& name) {
        return dotted.find(concat(".", name, ".")) != std::string::npos;
    });
}

std::unique_ptr<Module> Quantisation::makeLinear(const std::string& path, int64_t inputs, int64_t outputs,
                                                 LinearOptions options) const {
    if (!covers(path)) return std::make_unique<Linear>(inputs, outputs, options);
    if (method_ == Method::Float8) {
        ScaledBlocks blocks = blocks_;
        const TensorLocation* scales = findTensor(path, "weight_scale_inv");
        if (scales != nullptr && (scales->dtype.name == "uint8" || scales->dtype.name == "float8_e8m0fnu"))
            blocks.dtype = toScalarType(scales->dtype);
        return std::make_unique<Float8Linear>(inputs, outputs, blocks, options);
    }
    // Old versions could save rows rearranged for one kind of card.
    const TensorLocation* order = findTensor(path, "weight_format");
    if (order != nullptr && order->bytes > 0 && !order->file->isRemote() &&
        order->file->readString(order->offset, 1)[0] != 0) {
        throw NotBuiltIn(concat("The weights of ", inQuotes(path),
                                " are in a card's own order, which bitsandbytes ",
                                "itself no longer loads. Quantise the model again."));
    }
    return std::make_unique<Int8Linear>(inputs, outputs, options);
}

}  // namespace layerlane
