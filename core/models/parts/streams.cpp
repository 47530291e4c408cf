#include "core/models/parts/streams.h"

#include <ATen/ATen.h>

#include <algorithm>

namespace layerlane {
namespace {

class StreamEmbedding final : public Embedding {
public:
    StreamEmbedding(int64_t rows, const StreamShape& streams, at::ScalarType dtype)
        : Embedding(rows, streams.width, dtype), copies_(streams.count) {}

    ModuleDemands demands() const override {
        ModuleDemands own = Embedding::demands();
        own.outputBytes *= copies_;
        own.cpuWorkingBytes += own.outputBytes;
        own.gpuWorkingBytes += own.outputBytes;
        ++own.operators;
        return own;
    }

protected:
    Value forward(Arguments& arguments) override {
        return at::cat(std::vector(static_cast<size_t>(copies_), Embedding::forward(arguments).tensor()), -1);
    }

private:
    int64_t copies_;
};

at::Tensor runHalf(const StreamBlock::Half& half, at::Tensor streams, Arguments& arguments) {
    streams = Step::run(half.before, std::move(streams), arguments);
    Value opened = half.connection->call({{streams}});
    at::Tensor input = opened.items().at(0).tensor();
    const at::Tensor weights = opened.items().at(1).tensor();
    // The input is then freed as soon as the first step has used it.
    opened = {};
    return half.connection->merge(streams, Step::run(half.layer, std::move(input), arguments), weights);
}

}  // namespace

Module& addStreamEmbedding(Stack& stack, const std::string& name, int64_t rows, const StreamShape& streams) {
    return stack.add<StreamEmbedding>(name, rows, streams, stack.dtype());
}

Value StreamBlock::forward(Arguments& arguments) {
    const Value& wanted = arguments.keywords[keyword::blockPart];
    const BlockPart part = wanted.isNothing() ? BlockPart::Whole : wanted.as<BlockPart>();
    if (part != BlockPart::Whole) arguments.keywords.set(keyword::blockPart, {});
    at::Tensor streams = arguments.tensor(0);
    if (part != BlockPart::SecondHalf) streams = runHalf(halves_[0], std::move(streams), arguments);
    if (part != BlockPart::FirstHalf) streams = runHalf(halves_[1], std::move(streams), arguments);
    return streams;
}

ModuleDemands StreamBlock::demands() const {
    const int64_t all = bytes(streams_.total());
    const int64_t one = bytes(streams_.width);
    ModuleDemands own{.inputBytes = all, .outputBytes = all, .operators = 10};
    Step::Flow streams{all, 0};
    for (const Half& half : halves_) {
        streams = Step::account(half.before, streams, 0, own);
        own.heldBytes[half.connection->name()] = streams.owned;
        const int64_t weights = half.connection->demands().outputBytes - one;
        const Step::Flow output = Step::account(half.layer, {one, one}, streams.owned + weights, own);
        own.cpuWorkingBytes = own.gpuWorkingBytes =
            std::max(own.cpuWorkingBytes, streams.owned + 3 * weights + output.owned + all);
        streams.owned = all;

        Step::listCalls(half.before, own.callOrder);
        own.callOrder.push_back(half.connection->name());
        Step::listCalls(half.layer, own.callOrder);
        if (own.firstHalf.empty()) own.firstHalf = own.callOrder;
    }
    return own;
}

}  // namespace layerlane
