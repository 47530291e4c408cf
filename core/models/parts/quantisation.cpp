#include "core/models/parts/quantisation.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/base/strings.h"
#include "core/checkpoint/quantisation_notes.h"
#include "core/models/parts/config_limits.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

/// The tensors that ModelOpt stores for a Linear. NVFP4 has two weights in a byte, and a scale for each
/// group.
class ModelOptLinear final : public Module {
public:
    ModelOptLinear(int64_t inputs, int64_t outputs, int64_t group, LinearOptions options)
        : Module("QuantLinear"), inputs_(inputs), outputs_(outputs), options_(options) {
        const auto add = [this](const char* name, c10::IntArrayRef shape, at::ScalarType dtype) {
            addParameter(name, shape, dtype, [](const at::Tensor& tensor) { tensor.zero_(); });
        };
        if (group > 0) {
            add("weight", {outputs, (inputs + 1) / 2}, at::kByte);
            add("weight_scale", {outputs, (inputs + group - 1) / group}, at::kFloat8_e4m3fn);
        } else {
            add("weight", {outputs, inputs}, at::kFloat8_e4m3fn);
        }
        add(group > 0 ? "weight_scale_2" : "weight_scale", {}, at::kFloat);
        add("input_scale", {}, at::kFloat);
        if (options.bias) add("bias", {outputs}, options.dtype);
    }

    ModuleDemands demands() const override {
        const auto itemBytes = static_cast<int64_t>(c10::elementSize(options_.dtype));
        return {.inputBytes = itemBytes * inputs_,
                .outputBytes = itemBytes * outputs_,
                .cpuWorkingBytes = 4 * inputs_ + itemBytes * outputs_,
                .gpuWorkingBytes = inputs_ + itemBytes * outputs_,
                .makesLogits = options_.makesLogits,
                .takesRows = true};
    }

protected:
    Value forward(Arguments& /*arguments*/) override {
        throw Error("A Linear that ModelOpt quantised can be planned but not run.");
    }

private:
    int64_t inputs_;
    int64_t outputs_;
    LinearOptions options_;
};

/// Whether the path has the name's segments in it. ModelOpt writes * for any text.
bool pathHasName(const std::string& path, const std::string& name) {
    const std::string dotted = concat(".", path, ".");
    size_t at = 0;
    for (const std::string& piece : split(concat(".", name, "."), '*')) {
        at = dotted.find(piece, at);
        if (at == std::string::npos) return false;
        at += piece.size();
    }
    return true;
}

}  // namespace

Quantisation::Quantisation(const JsonView& config, std::shared_ptr<const TensorIndex> stored,
                           bool onlyForSizes)
    : stored_(std::move(stored)) {
    const JsonView settings = config["quantization_config"];
    if (!settings) return;
    const std::string method = quantisationMethodOf(settings.json());
    if (onlyForSizes && (method == "ModelOpt FP8" || method == "ModelOpt NVFP4")) {
        readModelOpt(settings);
        return;
    }
    if (method == "bitsandbytes" && settings["load_in_8bit"].flagOr(false) &&
        !settings["load_in_4bit"].flagOr(false)) {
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
                   isModelOpt(settings.json())
                       ? concat(", as its quantization_config or ", modelOptNotesFile, " says,")
                       : "",
                   " in a way that is not built in. To run it, use the unquantised model, or one in "
                   "bitsandbytes' 8 bits or in block-scaled FP8."));
    }
    const JsonView skipped =
        settings[method_ == Method::Int8 ? "llm_int8_skip_modules" : "modules_to_not_convert"];
    for (const JsonView& name : skipped.elements()) skipped_.push_back(name.text());
    if (!skipped) skipped_ = {"lm_head"};
}

void Quantisation::readModelOpt(const JsonView& settings) {
    method_ = settings["quant_algo"].text() == "FP8" ? Method::ModelOptFloat8 : Method::ModelOptFloat4;
    blocks_ = {1, settings["group_size"].integerOr(16, 1, config_limit::inner)};
    const JsonView skipped = settings[settings["ignore"] ? "ignore" : "exclude_modules"];
    for (const JsonView& name : skipped.elements()) skipped_.push_back(name.text());
    if (!skipped) skipped_ = {"lm_head"};
}

std::string Quantisation::name() const {
    // In the order of Method's values.
    constexpr std::array names{"", "bitsandbytes 8-bit", "block-scaled FP8", "ModelOpt FP8",
                               "ModelOpt NVFP4"};
    return names.at(static_cast<size_t>(method_));
}

const TensorLocation* Quantisation::findTensor(const std::string& path, const char* name) const {
    if (!stored_) return nullptr;
    // Some checkpoints leave out the first part of the path, and some have one that a headless model lacks.
    for (const std::string& module : {path, path.substr(path.find('.') + 1), "model." + path}) {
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
    return std::ranges::none_of(skipped_, [&](const std::string& name) { return pathHasName(path, name); });
}

std::unique_ptr<Module> Quantisation::makeLinear(const std::string& path, int64_t inputs, int64_t outputs,
                                                 LinearOptions options) const {
    if (!covers(path)) return std::make_unique<Linear>(inputs, outputs, options);
    if (method_ == Method::ModelOptFloat8 || method_ == Method::ModelOptFloat4)
        return std::make_unique<ModelOptLinear>(
            inputs, outputs, method_ == Method::ModelOptFloat4 ? blocks_.columns : 0, options);
    return std::make_unique<Linear>(inputs, outputs, options);
}

}  // namespace layerlane
