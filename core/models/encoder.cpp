#include "core/models/encoder.h"

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/models/config_limits.h"

namespace layerlane {
namespace {

/// Holds where the real tokens were, as an object, which no hook moves.
constexpr const char* packedFrom = "packed_from";

at::Tensor pack(const at::Tensor& hidden, Value::Map& keywords) {
    const at::Tensor real = moveTensor(keywords[keyword::attentionMask].tensor(), at::kCPU).ne(0);
    const at::Tensor lengths = real.sum(1);
    const at::Tensor rows = real.flatten().nonzero().flatten();
    keywords = {{{keyword::packedLengths,
                  Value::of(std::vector(lengths.const_data_ptr<int64_t>(),
                                        lengths.const_data_ptr<int64_t>() + lengths.numel()))},
                 {packedFrom, Value::of(rows)}}};
    return hidden.flatten(0, 1).index_select(0, moveTensor(rows, hidden.device())).unsqueeze(0);
}

at::Tensor unpack(at::Tensor packed, Arguments& arguments) {
    const Value& rows = arguments.keywords[packedFrom];
    if (rows.isNothing()) return packed;
    at::Tensor whole = at::zeros(arguments.tensor(0).sizes(), packed.options());
    whole.flatten(0, 1).index_copy_(0, moveTensor(rows.as<at::Tensor>(), packed.device()), packed[0]);
    return whole;
}

}  // namespace

bool isClassifier(const JsonView& config) {
    const std::vector<JsonView> classes = config["architectures"].elements();
    return !classes.empty() && classes.front().text().ends_with("ForSequenceClassification");
}

void readLabels(const JsonView& config, ModelTraits& traits) {
    const std::vector<JsonView> named = config["id2label"].members();
    traits.logits =
        named.empty() ? config["num_labels"].integerOr(2, 1, config_limit::inner) : std::ssize(named);
    for (int64_t label = 0; label < traits.logits; ++label) traits.labels.push_back(concat("LABEL_", label));
    for (const JsonView& label : named) {
        const int64_t index = parseInteger(label.key()).value_or(-1);
        if (index < 0 || index >= traits.logits)
            label.fail(concat("is no label's number. Number them from 0 to ", traits.logits - 1, "."));
        traits.labels[index] = label.text();
    }
    traits.hasIndependentLabels =
        traits.logits == 1 || config["problem_type"].textOr("") == "multi_label_classification";
}

void runEncoderBlocks(const Model& model, Stack& encoder, PartList& blocks, int64_t width) {
    const auto packIfFused = [&model](const at::Tensor& hidden, Arguments& arguments) {
        const bool packs = model.packsSequences() && arguments.keywords[keyword::attentionMask].isTensor();
        return packs ? pack(hidden, arguments.keywords) : hidden;
    };
    encoder.takes(width);
    encoder.runs({Step(packIfFused, {}), blocks, Step(&unpack, {})});
}

Step keepFirstPosition() {
    return {[](const at::Tensor& hidden, Arguments&) { return hidden.narrow(1, 0, 1).clone(); }, {}};
}

at::Tensor countPositions(const Arguments& arguments) {
    return at::arange(arguments.tensor(0).size(1), arguments.tensor(0).options()).unsqueeze(0);
}

}  // namespace layerlane
