#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/encoding.h"
#include "core/base/json_view.h"
#include "core/checkpoint/quantisation/layer_rules.h"

namespace layerlane {

/// What a quantiser goes by, of one of a model's linear layers.
struct LinearLayer {
    enum class Kind : uint8_t { Ordinary, Head, Router };

    /// Its path in the model, and then any other that a config may know it by.
    std::vector<std::string> paths;
    int64_t outputs = 0;
    int64_t inputs = 0;
    Kind kind = Kind::Ordinary;
    bool hasBias = false;
};

/// The outputs, and the inputs, of a block of FP8 weights whose config does not say.
constexpr int usualFloat8Block = 128;

/// What a model's quantization_config says: which layers are quantised, and how. A model without weights is
/// planned by this. In a checkpoint the tensors decide, and this only tells what they cannot.
struct QuantisationConfig {
    /// `config` is the model's whole config. Settings inside its text_config are for the text model alone.
    /// Throws InputError if it is faulty, and NotBuiltIn for a method
    /// whose sizes are not known.
    static QuantisationConfig read(const JsonView& config);

    /// Not encoded if the quantiser leaves the layer alone.
    Encoding encodingOf(const LinearLayer& layer) const;

    /// What users call it, such as "GPTQ 4-bit". Empty if the model is not quantised.
    std::string name;
    /// Why it cannot run, in whole sentences, although its sizes are known. Empty if it can.
    std::string obstacle;

    /// The encoding of the layers that no rule names.
    Encoding usual;
    /// Whether that goes for a head too. It never does for a router.
    bool coversHead = false;
    /// Whether it is only for layers that lie in a numbered block.
    bool coversOnlyBlocks = false;
    /// Whether the quantiser turns GPT-2's Conv1D into a linear layer.
    bool convertsConv1D = false;
    /// Layers that are left alone, whatever else is said.
    LayerRules skipped;
    /// Unless it is empty, the only layers of the blocks that are quantised.
    LayerRules only;
    /// Layers with an encoding of their own.
    LayerRules chosen;
};

/// Whether there is a decoder for integers with as many bits as the encoding's. True for other encodings.
bool decodesBits(const Encoding& encoding);

/// The sentences that refuse a model which is quantised in a way that is not built in. `how` continues "It is
/// quantised", as in "by 'hqq'".
std::string notBuiltInQuantisation(const std::string& how);

}  // namespace layerlane
