#include "core/models/encoder.h"

#include <ATen/ATen.h>

#include "core/device/devices.h"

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

void runEncoderBlocks(const Model& model, Stack& encoder, PartList& blocks, int64_t width) {
    const auto packIfFused = [&model](const at::Tensor& hidden, Arguments& arguments) {
        const bool packs = model.packsSequences() && arguments.keywords[keyword::attentionMask].isTensor();
        return packs ? pack(hidden, arguments.keywords) : hidden;
    };
    encoder.takes(width);
    encoder.runs({Step(packIfFused, {}), blocks, Step(&unpack, {})});
}

Task encoderTask(Head head) {
    return head == Head::Usual ? Task::FillMask : head == Head::None ? Task::EmbedText : Task::ClassifyText;
}

bool hasPooler(const ModelOptions& options, const std::string& basePrefix) {
    return !options.stored || options.stored->contains("pooler.dense.weight") ||
           options.stored->contains(basePrefix + ".pooler.dense.weight");
}

Step keepFirstPosition() {
    return {[](const at::Tensor& hidden, Arguments&) { return hidden.narrow(1, 0, 1).clone(); }, {}};
}

at::Tensor countPositions(const Arguments& arguments) {
    return at::arange(arguments.tensor(0).size(1), arguments.tensor(0).options()).unsqueeze(0);
}

}  // namespace layerlane
