#include "core/engine/batches/samples.h"

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/inputs/media/audio_preprocessor.h"
#include "core/inputs/media/image_preprocessor.h"
#include "core/inputs/tokenizer_source.h"
#include "core/plan/cost/fit.h"

namespace layerlane {
namespace {

at::Tensor tensorOf(const Array& array) {
    return at::tensor(array.values, at::kFloat).view(array.shape);
}

std::vector<Sample> readPictures(const OpenModel& model, const std::vector<std::string>& files) {
    const std::vector<int64_t>& shape = model.module().traits().featureShape;
    const auto preprocessor = ImagePreprocessor::fromFolder(model.folder(), {shape[0], shape[1], shape[2]});
    if (files.empty()) return {{"The sample picture", tensorOf(preprocessor.sample())}};
    std::vector<Sample> samples;
    samples.reserve(files.size());
    for (const std::string& file : files)
        samples.push_back({file, tensorOf(preprocessor.processFile(pathFromUtf8(file)))});
    return samples;
}

std::vector<Sample> readSounds(const OpenModel& model, const std::vector<std::string>& files) {
    const std::vector<int64_t>& shape = model.module().traits().featureShape;
    const auto preprocessor = AudioPreprocessor::fromFolder(model.folder(), {shape[0], shape[1]});
    if (files.empty()) return {{"The sample sound", tensorOf(preprocessor.sample().array)}};
    std::vector<Sample> samples;
    for (const std::string& file : files) {
        const AudioFeatures features = preprocessor.processFile(pathFromUtf8(file));
        if (features.wasCut) {
            const Recording recording = preprocessor.measure(pathFromUtf8(file));
            samples.push_back({file, tensorOf(RecordingReader(recording).window(0)), recording});
        } else {
            samples.push_back({file, tensorOf(features.array)});
        }
    }
    return samples;
}

/// One of the samples of a model that takes text.
struct TextSample {
    TextSample(const Workload& workload, size_t index)
        : hasIds(index == 0 && !workload.inputIds.empty()),
          prompt(index == 0 ? workload.prompt : workload.morePrompts[index - 1]),
          name(hasIds ? "The input" : "The prompt") {
        if (!workload.morePrompts.empty()) name = concat("Sample ", index + 1);
    }

    /// Whether the workload's token ids take the prompt's place.
    bool hasIds;
    const std::string& prompt;
    std::string name;
};

/// More tokens than any plan has room for in one sequence: those that would fill all lanes' memory together,
/// if weights took none of it.
int64_t mostTokensOfAnyPlan(const OpenModel& model, Machine machine) {
    const Layout streamed(model.outline(), {{"", Placement::disk()}});
    int64_t room = Fit(streamed, machine, {}).lanes().at(Lane::cpu()).total();
    // A GPU may need less for a token than the CPU does.
    for (const MachineLane& lane : machine.lanes) room += lane.lane.isGpu() ? 2 * lane.budget : lane.budget;
    for (MachineLane& lane : machine.lanes) lane.budget = room;
    return longestContext(streamed, machine, {.maxNewTokens = 0}, model.summary().positionLimit);
}

Sample readText(OpenModel& model, const Workload& workload, size_t index) {
    const auto [hasIds, prompt, name] = TextSample(workload, index);
    std::vector<int64_t> ids = hasIds ? workload.inputIds : std::vector<int64_t>();
    if (!hasIds && !prompt.empty()) {
        const int64_t limit = model.summary().positionLimit;
        if (model.tokenizer().isFarLongerThan(prompt, limit))
            throw InputError(concat(name, " has ", formatBytes(std::ssize(prompt)),
                                    " of text, which is far past the model's limit of ", limit,
                                    " positions. Shorten it."));
        ids = encodePrompt(model, prompt, workload.chat);
    }
    if (ids.empty()) throw InputError(name + " is empty. Give the model some text.");
    return {name, at::tensor(ids, at::kLong)};
}

}  // namespace

std::vector<Sample> readSamples(OpenModel& model, const Workload& workload) {
    if (readsPictures(model.summary().task)) return readPictures(model, workload.files);
    if (model.summary().task == Task::Transcribe) return readSounds(model, workload.files);
    std::vector<Sample> samples;
    for (size_t index = 0; index <= workload.morePrompts.size(); ++index)
        samples.push_back(readText(model, workload, index));
    return samples;
}

int64_t countLongestSample(OpenModel& model, const Workload& workload) {
    const int64_t limit = model.summary().positionLimit;
    int64_t longest = 0;
    for (size_t index = 0; index <= workload.morePrompts.size(); ++index) {
        const TextSample sample(workload, index);
        if (!sample.hasIds && model.tokenizer().isFarLongerThan(sample.prompt, limit)) return limit + 1;
        longest =
            std::max(longest, sample.hasIds ? std::ssize(workload.inputIds)
                                            : std::ssize(encodePrompt(model, sample.prompt, workload.chat)));
    }
    return longest;
}

void requireRoomForPrompts(OpenModel& model, const Workload& workload, const Machine& machine) {
    // A shorter one is tokenized sooner than its room is worked out.
    constexpr int64_t longPromptBytes = 16 * kibibyte;
    const Task task = model.summary().task;
    if (takesFiles(task) || task == Task::RunGraph) return;
    std::optional<int64_t> room;
    for (size_t index = 0; index <= workload.morePrompts.size(); ++index) {
        const TextSample sample(workload, index);
        if (sample.hasIds || std::ssize(sample.prompt) <= longPromptBytes) continue;
        if (!room) room = mostTokensOfAnyPlan(model, machine);
        if (*room < model.summary().positionLimit && model.tokenizer().isFarLongerThan(sample.prompt, *room))
            throw InputError(concat(sample.name, " has ", formatBytes(std::ssize(sample.prompt)),
                                    " of text, which is far more than any plan has room for. Shorten it, or "
                                    "raise the budget."));
    }
}

std::vector<int64_t> encodePrompt(OpenModel& model, const std::string& prompt, bool asChat) {
    const Tokenizer& tokenizer = model.tokenizer();
    if (asChat) return model.tokenizerSource().encodeAsChat(tokenizer, prompt);
    const std::optional<int64_t> mask = tokenizer.maskId();
    if (model.summary().task != Task::FillMask || !mask) return tokenizer.encode(prompt);
    const std::string spelling(trimmed(tokenizer.decode({&*mask, 1}, SpecialTokens::Keep)));
    constexpr std::string_view usual = "[MASK]";
    std::string text = prompt;
    for (size_t at = text.find(usual); at != std::string::npos; at = text.find(usual, at + spelling.size()))
        text.replace(at, usual.size(), spelling);
    return tokenizer.encode(text);
}

}  // namespace layerlane
