#include "core/engine/answers.h"

#include <ATen/ATen.h>

#include <functional>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/models/encoder.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

RunResult::Answer likeliest(const at::Tensor& probabilities,
                            const std::function<std::string(int64_t)>& nameOf) {
    constexpr int64_t most = 5;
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
    sample.answers = {likeliest(model.hasIndependentLabels ? scores.sigmoid() : scores.softmax(0),
                                [&](int64_t id) { return model.labels[id]; })};
    sample.text = inWords(sample.answers.front(), "\n");
}

void readOutputs(RunResult::Sample& sample, const NamedTensors& outputs, const JsonView& config) {
    std::vector<std::string> lines;
    for (const auto& [name, tensor] : outputs) {
        if (name == "logits" && tensor.dim() == 2 && tensor.numel() > 0 &&
            std::ssize(config["id2label"].json()) == tensor.size(1)) {
            ModelTraits classifier{Task::RunGraph};
            readLabels(config, classifier);
            readAnswers(sample, tensor, classifier, nullptr);
            lines.push_back(sample.inWords());
        }
        lines.push_back(describeOutput(name, tensor));
    }
    sample.text = join(lines, "\n");
}

}  // namespace layerlane
