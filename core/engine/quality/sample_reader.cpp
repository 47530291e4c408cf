#include "core/engine/quality/sample_reader.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <algorithm>

#include "core/base/strings.h"
#include "core/engine/batches/samples.h"

namespace layerlane {

SampleReader::SampleReader(OpenModel& model, const Workload& workload, const Machine& machine)
    : model_(model) {
    requireRoomForPrompts(model, workload, machine);
    std::vector<Sample> samples = readSamples(model, workload);
    samples.resize(std::min(samples.size(), mostSamples));
    tokensEach_ = std::min(mostTokens / std::ssize(samples), model.summary().positionLimit);
    for (const Sample& sample : samples) {
        if (sample.values.max().item<int64_t>() >= model.summary().vocabulary)
            throw InputError(concat(sample.name, " has a token that is not in the model's vocabulary."));
        const auto* ids = sample.values.const_data_ptr<int64_t>();
        samples_.emplace_back(ids, ids + std::min(sample.values.numel(), tokensEach_));
    }
}

RunShape SampleReader::shape() const {
    return {.promptTokens = tokensEach_, .allLogits = true, .speedups = Speedups::none()};
}

int64_t SampleReader::tokens() const {
    int64_t count = 0;
    for (const std::vector<int64_t>& sample : samples_) count += std::ssize(sample);
    return count;
}

void SampleReader::lengthenShortSamples(const Progress& progress) {
    const at::Generator random = at::detail::createCPUGenerator(0);
    const int64_t wanted = tokensEach_ / 2;
    for (std::vector<int64_t>& sample : samples_) {
        Session session(model_.module(), tokensEach_, RunShape::usualChunk, &model_.sessionPlan());
        while (std::ssize(sample) < wanted) {
            progress.report("Lengthening a short sample", std::ssize(sample), wanted);
            const at::Tensor unread = at::tensor(sample, at::kLong).slice(0, session.length()).unsqueeze(0);
            const at::Tensor logits = session.feed({.ids = unread})[0][-1].to(at::kFloat).nan_to_num();
            sample.push_back(logits.softmax(0).multinomial(1, false, random).item<int64_t>());
        }
    }
}

at::Tensor SampleReader::logitsOf(const std::vector<int64_t>& sample) const {
    Session session(model_.module(), tokensEach_, RunShape::usualChunk, &model_.sessionPlan());
    return session.feed({.ids = at::tensor(sample, at::kLong).unsqueeze(0), .allLogits = true})[0];
}

void SampleReader::readForReference() {
    references_.clear();
    for (const std::vector<int64_t>& sample : samples_) references_.push_back(spool_.add(logitsOf(sample)));
}

double SampleReader::readForDivergence() {
    double sum = 0;
    for (size_t index = 0; index < samples_.size(); ++index) {
        const at::Tensor logits = logitsOf(samples_[index]);
        for (int64_t position = 0; position < logits.size(0); ++position) {
            const at::Tensor truth = spool_.read(references_[index][position]).to(at::kDouble).log_softmax(0);
            sum += (truth.exp() * (truth - logits[position].to(at::kDouble).log_softmax(0)))
                       .sum()
                       .item<double>();
        }
    }
    // Rounding may leave it just below 0, and NaN must stay.
    return sum < 0 ? 0 : sum / static_cast<double>(tokens());
}

}  // namespace layerlane
