#include "core/engine/batches/run_inputs.h"

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/engine/batches/tensor_spool.h"

namespace layerlane {
namespace {

void checkTokens(const at::Tensor& ids, int64_t newTokens, const ModelSummary& model,
                 const std::string& source) {
    for (const auto id : {ids.min().item<int64_t>(), ids.max().item<int64_t>()}) {
        if (id < 0 || id >= model.vocabulary) {
            throw InputError(concat(source, " has the token id ", id,
                                    ", which is outside the model's vocabulary. ", "Use ids from 0 to ",
                                    model.vocabulary - 1, ", from this model's own tokenizer."));
        }
    }
    const int64_t tokens = ids.size(1);
    if (tokens > model.positionLimit) {
        throw InputError(concat(source, " has ", tokens, " tokens, which is past the model's limit of ",
                                model.positionLimit, " positions. Shorten it."));
    }
    // The last new token is not fed back, so it takes no position.
    const int64_t room = model.positionLimit - tokens + 1;
    if (newTokens > room) {
        throw InputError(concat(source, " has ", tokens, " tokens, and ", newTokens,
                                " new ones would run past the model's limit of ", model.positionLimit,
                                " positions. Ask for at most ", room, " new tokens, or shorten it."));
    }
}

GenerationConfig readGenerationConfig(const OpenModel& model) {
    return GenerationConfig::read(model.generationSettings(), model.config(),
                                  {model.summary().vocabulary, model.stopTokens()}, model.summary().task);
}

/// Gives a decoder that follows an encoder its first token, and makes room for a transcript's opening.
void startDecoder(RunInputs& inputs, const ModelTraits& model) {
    const int64_t startToken = inputs.generation.startToken.value_or(model.startToken);
    const at::Tensor start = at::full({inputs.source.size(0), 1}, startToken, at::kLong);
    const std::optional<SpeechRules>& speech = inputs.generation.speech;
    const bool isGiven = inputs.ids.defined();
    if (!isGiven) {
        inputs.ids = start;
    } else if (inputs.newTokens > 0 && !speech && inputs.ids.select(1, 0).ne(startToken).all().item<bool>()) {
        inputs.ids = at::cat({start, inputs.ids}, 1);
    }
    const int64_t room = speech ? model.positionLimit : model.positionLimit - inputs.ids.size(1) + 1;
    if (inputs.newTokens > room)
        throw InputError(concat(inputs.newTokens, " new tokens would run past the model's limit of ",
                                model.positionLimit, " positions. Ask for at most ", room, "."));
    if (!speech) return;
    // A window's transcript ends with the model's positions, however many tokens are asked for.
    if (!isGiven) inputs.transcriptTokens = inputs.newTokens;
    inputs.newTokens = std::min(inputs.newTokens + (isGiven ? 0 : std::ssize(speech->plainOpening)),
                                std::max<int64_t>(model.positionLimit - inputs.ids.size(1), 1));
}

/// Those that may be large, in a fixed order.
std::vector<at::Tensor*> bulkOf(RunInputs& inputs) {
    std::vector<at::Tensor*> tensors;
    if (inputs.source.defined()) tensors.push_back(&inputs.source);
    for (at::Tensor& tensor : inputs.graphTensors) tensors.push_back(&tensor);
    return tensors;
}

}  // namespace

void RunInputs::complete(const OpenModel& model, int64_t wanted, const std::string& origin) {
    const ModelTraits& traits = model.module().traits();
    newTokens = generates(traits.task) ? wanted : 0;
    if (traits.task == Task::TransformText) checkTokens(source, 0, model.summary(), origin);
    generation = newTokens > 0 ? readGenerationConfig(model) : GenerationConfig();
    transcriptTokens.reset();
    if (hasEncoderAndDecoder(traits.task)) startDecoder(*this, traits);
    if (ids.defined()) checkTokens(ids, newTokens, model.summary(), origin);
}

void RunInputs::prepareStopStrings(OpenModel& model) {
    tokenizer = generation.stopStrings.empty() ? nullptr : &model.tokenizer();
}

void RunInputs::setAside(const std::shared_ptr<TensorSpool>& spool) {
    std::vector<TensorSpool::Entry> entries;
    for (at::Tensor* tensor : bulkOf(*this)) {
        entries.push_back(spool->add(*tensor));
        *tensor = at::empty(tensor->sizes(), tensor->options().device(at::kMeta));
    }
    bringBack = [spool, entries](RunInputs& inputs) {
        auto entry = entries.begin();
        for (at::Tensor* tensor : bulkOf(inputs)) *tensor = spool->read(*entry++);
    };
}

RunInputs RunInputs::whole() const {
    RunInputs copy = *this;
    copy.bringBack = nullptr;
    if (bringBack) bringBack(copy);
    return copy;
}

RunShape RunInputs::shape() const {
    if (graphShape) return *graphShape;
    int64_t tokens = ids.defined() ? ids.size(1) : 1;
    if (source.defined() && !source.is_floating_point()) tokens = std::max(tokens, source.size(1));
    Speedups usable = speedups;
    // The prompt gives the first token, and no pass follows the last.
    if (newTokens < 3 || padding.defined()) usable.draft = DraftChoice::Off;
    return {(ids.defined() ? ids : source).size(0),
            tokens,
            newTokens,
            allLogits,
            padding.defined() || sourcePadding.defined(),
            {},
            {},
            chunkTokens,
            0,
            usable};
}

std::vector<int64_t> RunInputs::withoutPadding(int64_t row, const std::vector<int64_t>& sequence) const {
    if (samples == 0 || !padding.defined()) return sequence;
    const auto isReal = padding.accessor<bool, 2>()[row];
    std::vector<int64_t> tokens;
    for (int64_t position = 0; position < std::ssize(sequence); ++position) {
        if (position >= isReal.size(0) || isReal[position]) tokens.push_back(sequence[position]);
    }
    return tokens;
}

}  // namespace layerlane
