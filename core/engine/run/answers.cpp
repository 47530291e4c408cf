#include "core/engine/run/answers.h"

#include <ATen/ATen.h>

#include <array>
#include <functional>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/models/heads.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

constexpr int64_t usualChoices = 5;

RunResult::Answer likeliest(const at::Tensor& probabilities,
                            const std::function<std::string(int64_t)>& nameOf, int64_t most = usualChoices) {
    const auto [values, ids] = probabilities.nan_to_num().topk(std::min(most, probabilities.numel()));
    RunResult::Answer answer;
    for (int64_t rank = 0; rank < ids.numel(); ++rank) {
        const auto id = ids[rank].item<int64_t>();
        answer.push_back({id, nameOf(id), values[rank].item<double>()});
    }
    return answer;
}

std::string inWords(const RunResult::Answer& answer, const char* separator) {
    std::vector<std::string> choices;
    for (const RunResult::Choice& choice : answer) {
        const long tenths = std::lround(choice.probability * 1000);
        choices.push_back(concat(choice.label, " (", tenths / 10, ".", tenths % 10, "%)"));
    }
    return join(choices, separator);
}

void fillMasks(RunResult::Sample& sample, const at::Tensor& logits, const Tokenizer& tokenizer) {
    std::vector<int64_t> filled = sample.tokens;
    std::string lines;
    for (int64_t position = 0; position < std::ssize(filled); ++position) {
        if (filled[position] != tokenizer.maskId()) continue;
        sample.answers.push_back(likeliest(logits[position].softmax(0, at::kFloat), [&](int64_t id) {
            return std::string(trimmed(tokenizer.decode({&id, 1}, SpecialTokens::Keep)));
        }));
        filled[position] = sample.answers.back().front().id;
        lines += "\n" + inWords(sample.answers.back(), ", ");
    }
    sample.text = tokenizer.decode(filled) +
                  (lines.empty() ? "\nThere is nothing to fill in. Write [MASK] in place of a word." : lines);
}

/// Every output of a regression, in its own order and on its own scale.
void listScores(RunResult::Sample& sample, const at::Tensor& scores, const std::vector<std::string>& labels) {
    std::vector<std::string> lines;
    for (int64_t id = 0; id < scores.numel(); ++id) {
        const auto score = scores[id].item<double>();
        sample.numbers.push_back(score);
        lines.push_back(concat(labels[id], ": ", formatNumber(score)));
    }
    sample.text = join(lines, "\n");
}

/// Goes through `positions` one by one, so that the states are not copied.
at::Tensor pooled(const at::Tensor& states, const std::vector<int64_t>& positions,
                  EmbeddingRecipe::Pooling pooling) {
    using enum EmbeddingRecipe::Pooling;
    at::Tensor vector =
        states[pooling == Last ? positions.back() : positions.front()].to(at::kFloat, false, true);
    if (pooling == First || pooling == Last) return vector;
    for (size_t index = 1; index < positions.size(); ++index) {
        const at::Tensor state = states[positions[index]].to(at::kFloat);
        vector = pooling == Mean ? vector + state : at::maximum(vector, state);
    }
    return pooling == Mean ? vector / std::ssize(positions) : vector;
}

std::string describeOutput(const std::string& name, const at::Tensor& tensor) {
    std::string text =
        concat(name, ": ", toDType(tensor.scalar_type()).name, " ", formatShape(tensor.sizes().vec()));
    if (tensor.numel() == 0 ||
        (!toDType(tensor.scalar_type()).isWideFloat() && tensor.scalar_type() != at::kLong))
        return text;
    return concat(text, ", from ", formatNumber(tensor.amin().item<double>()), " to ",
                  formatNumber(tensor.amax().item<double>()));
}

}  // namespace

void readAnswers(RunResult::Sample& sample, const at::Tensor& logits, const ModelTraits& model,
                 const Tokenizer* tokenizer) {
    if (model.task == Task::FillMask) {
        if (tokenizer != nullptr) fillMasks(sample, logits, *tokenizer);
        return;
    }
    const at::Tensor scores = logits[0].to(at::kFloat);
    if (model.scores == ModelTraits::Scores::Plain) {
        listScores(sample, scores, model.labels);
        return;
    }
    // Where several labels may apply, none that does is left out.
    const bool isEach = model.scores == ModelTraits::Scores::EachLabel;
    const int64_t applying = isEach ? scores.ge(0).sum().item<int64_t>() : 0;
    sample.answers = {likeliest(
        isEach ? scores.sigmoid() : scores.softmax(0), [&](int64_t id) { return model.labels[id]; },
        std::max(usualChoices, applying))};
    sample.text = inWords(sample.answers.front(), "\n");
}

void readEmbedding(RunResult::Sample& sample, const at::Tensor& states, const at::Tensor& isReal,
                   const EmbeddingRecipe& recipe) {
    std::vector<int64_t> positions;
    for (int64_t position = 0; position < states.size(0); ++position) {
        if (!isReal.defined() || isReal[position].item<bool>()) positions.push_back(position);
    }
    if (positions.empty()) throw InputError("A row of attention_mask is all 0, so it has nothing to embed.");
    at::Tensor vector = pooled(states, positions, recipe.pooling);
    if (recipe.normalises) vector /= vector.norm().clamp_min(1e-12);
    const std::vector<float> numbers(vector.const_data_ptr<float>(),
                                     vector.const_data_ptr<float>() + vector.numel());

    // In the order of Pooling's values.
    constexpr std::array ways{"the mean", "the first", "the last", "the maximum"};
    constexpr size_t shown = 6;
    std::vector<std::string> first;
    for (size_t index = 0; index < std::min(shown, numbers.size()); ++index)
        first.push_back(formatNumber(numbers[index]));
    if (numbers.size() > shown) first.emplace_back("…");
    sample.text =
        concat("An embedding of ", numbers.size(), " numbers, ", ways.at(static_cast<size_t>(recipe.pooling)),
               " of ", positions.size(), positions.size() == 1 ? " hidden state" : " hidden states",
               recipe.normalises ? ", normalised" : "", ":\n", join(first, ", "));
    sample.numbers.assign(numbers.begin(), numbers.end());
}

void readOutputs(RunResult::Sample& sample, const NamedTensors& outputs, const JsonView& config) {
    std::vector<std::string> lines;
    for (const auto& [name, tensor] : outputs) {
        if (name == "logits" && tensor.dim() == 2 && tensor.numel() > 0 &&
            std::ssize(config["id2label"].json()) == tensor.size(1)) {
            ModelTraits classifier{Task::RunGraph};
            readLabels(config, classifier);
            if (classifier.logits == tensor.size(1)) {
                readAnswers(sample, tensor, classifier, nullptr);
                lines.push_back(sample.inWords());
            }
        }
        lines.push_back(describeOutput(name, tensor));
    }
    sample.text = join(lines, "\n");
}

}  // namespace layerlane
