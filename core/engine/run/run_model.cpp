#include "core/engine/run/run_model.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <numeric>

#include "core/base/log.h"
#include "core/base/module_path.h"
#include "core/base/statistics.h"
#include "core/device/gpu_backend.h"
#include "core/device/out_of_memory.h"
#include "core/engine/decode/decoding.h"
#include "core/engine/measure/call_probes.h"
#include "core/engine/measure/host_profiler.h"
#include "core/engine/measure/routing_tally.h"
#include "core/engine/measure/swap_watch.h"
#include "core/engine/run/answers.h"
#include "core/engine/run/cold_start.h"
#include "core/kernels/cpu/threads.h"

namespace layerlane {
namespace {

void warnOfNonFinite(const std::optional<std::string>& module) {
    warn(concat("The logits hold NaN or infinity, so the output means nothing. ",
                module ? concat("It first comes out of ", describePath(*module), ". ") : "",
                "Check the weights, or compute in float32 or bfloat16 rather than float16."));
}

/// Passes the first sequence on as text.
class TextRelay {
public:
    TextRelay(const Tokenizer* tokenizer, const RunInputs& inputs, const Decoding& decoding,
              std::function<void(const std::string&)> listener)
        : decoding_(decoding), listener_(std::move(listener)), shown_(decoding.sequence(0).size()) {
        if (!listener_) return;
        const std::vector<int64_t> prompt = inputs.withoutPadding(0, decoding.sequence(0));
        if (tokenizer != nullptr) stream_.emplace(*tokenizer, prompt);
        listener_(tokenizer != nullptr ? tokenizer->decode(prompt) : joinIntegers(prompt, ","));
    }

    void update() {
        const std::vector<int64_t>& sequence = decoding_.sequence(0);
        for (; listener_ && shown_ < sequence.size(); ++shown_) {
            if (stream_ && !decoding_.isText(0, sequence[shown_])) continue;
            const std::string text =
                stream_ ? stream_->push(sequence[shown_]) : concat(",", sequence[shown_]);
            if (!text.empty()) listener_(text);
        }
    }

    void finish() {
        if (const std::string text = stream_ ? stream_->finish() : ""; !text.empty()) listener_(text);
    }

private:
    const Decoding& decoding_;
    std::function<void(const std::string&)> listener_;
    std::optional<TextStream> stream_;
    size_t shown_;
};

int64_t stepsOf(const RunInputs& inputs) {
    return std::max<int64_t>(inputs.newTokens, 1);
}

class Runner {
public:
    Runner(OpenModel& model, const RunSchedule& schedule, const RunListeners& listeners,
           const Progress& progress)
        : model_(model),
          schedule_(schedule),
          listeners_(listeners),
          progress_(progress),
          task_(model.summary().task),
          tokenizer_(task_ == Task::RunGraph ? nullptr : model.tokenizerIfUsable()),
          layout_(model.outline(), planInForce(model)),
          promptSeconds_(schedule.batches.size()) {}

    RunResult run() {
        warmUp();
        measure();
        summarise();
        if (nonFiniteInputs_ != nullptr) {
            progress_.report("Finding the first NaN", 0, 0);
            result_.firstNonFinite = firstNonFiniteModule(model_, *nonFiniteInputs_, nonFiniteStep_);
            warnOfNonFinite(result_.firstNonFinite);
        }
        return std::move(result_);
    }

private:
    void warmUp() {
        const RunInputs& inputs = schedule_.batches.front();
        if (schedule_.warmUps == 0) warmUpCards(model_, seenFrom({}, layout_), inputs, progress_);
        for (int64_t round = 0; round < schedule_.warmUps; ++round) {
            Decoding decoding(model_, inputs, model_.stopTokens());
            for (int64_t step = 0; !decoding.isFinished(); ++step) {
                reportSteps("Warming up", round * stepsOf(inputs) + step,
                            schedule_.warmUps * stepsOf(inputs));
                decoding.accept(decoding.step());
            }
        }
    }

    void measure() {
        Profiler profiler(model_.modules(), seenFrom({}, layout_), listeners_, progress_.stop);
        HostProfiler others(model_.sessionPlan().hosts, profiler, model_.outline(), listeners_);
        others_ = &others;
        routing_ = RoutingTally(model_.module());
        const int64_t rounds = schedule_.repeats * std::ssize(schedule_.batches);
        for (int64_t round = 0; round < rounds; ++round) generate(profiler, round, rounds);
        HostProfiler::Tally tally = others.addedTo({routing_.soFar(), profiler.peakBytes()});
        result_.peakBytes = std::move(tally.peakBytes);
        result_.routing = tally.routing;
        others_ = nullptr;
    }

    void showRoutingNowAndThen() {
        constexpr double interval = 0.4;
        if (!listeners_.routing || routing_.isEmpty() || secondsSince(routingShown_) < interval) return;
        listeners_.routing(others_->addedTo({routing_.soFar()}).routing);
        routingShown_ = std::chrono::steady_clock::now();
    }

    /// One batch, from its prompt to its last token.
    void generate(Profiler& profiler, int64_t round, int64_t rounds) {
        const size_t batch = static_cast<size_t>(round) % schedule_.batches.size();
        const RunInputs& inputs = schedule_.batches[batch];
        // Repeats give the same tokens.
        const bool isNew = round < std::ssize(schedule_.batches);
        Decoding decoding(model_, inputs, model_.stopTokens());
        if (isNew && listeners_.batch) listeners_.batch(inputs);
        if (isNew && round > 0 && listeners_.text) listeners_.text(RunResult::betweenSamples);
        TextRelay relay(tokenizer_, inputs, decoding, isNew && generates(task_) ? listeners_.text : nullptr);
        at::Tensor logits = generateWindow(profiler, decoding, relay, round, rounds);
        for (int64_t windows = 2; decoding.nextWindow(); ++windows) {
            logits.reset();
            logits = generateWindow(profiler, decoding, relay, round, rounds);
            mostWindows_ = std::max(mostWindows_, windows);
        }
        result_.drafts += decoding.drafts();
        result_.cachedTokens = decoding.cachedTokens();
        if (isNew) keepOutput(inputs, decoding, logits);
        relay.finish();
    }

    /// Steps until every sequence has stopped, and gives the last logits. Only a long recording has more than
    /// one window.
    at::Tensor generateWindow(Profiler& profiler, Decoding& decoding, TextRelay& relay, int64_t round,
                              int64_t rounds) {
        const size_t batch = static_cast<size_t>(round) % schedule_.batches.size();
        const RunInputs& inputs = schedule_.batches[batch];
        const int64_t window = windowsRun_++;
        // Only these models have marked each operator whose rounding depends on the number of threads.
        const LibTorchThreads threads(/*limits=*/model_.module().checksGuesses());
        at::Tensor lastLogits;
        for (int64_t step = 0; !decoding.isFinished(); ++step) {
            if (listeners_.replan && listeners_.replan()) startAfresh(profiler);
            if (window + step > 0)
                reportSteps("Generating", round * stepsOf(inputs) + step, rounds * stepsOf(inputs));
            std::optional<ShapeRecorder> shapes;
            if (listeners_.shapes && window == 0 && step < 2)
                shapes.emplace(model_.modules(), step == 0 ? Phase::Prompt : Phase::Generation,
                               model_.sessionPlan().hosts);
            decoding.setGuessing(!shapes);

            const int64_t bytesBefore = model_.dispatcher().diskBytesRead();
            const auto start = std::chrono::steady_clock::now();
            profiler.beginStep(window, step, decoding.states());
            others_->beginStep(window, step);
            const at::Tensor logits = decoding.step(listeners_.promptTokens);
            decoding.accept(logits);
            profiler.endStep();
            record(batch, step, secondsSince(start), model_.dispatcher().diskBytesRead() - bytesBefore);
            if (decoding.wasForeseen()) profiler.noteForeseenStep();
            result_.passes += decoding.wasForeseen() ? 0 : 1;
            swap_.checkNowAndThen();
            showRoutingNowAndThen();

            if (shapes) listeners_.shapes(shapes->shapes());
            watchLogits(logits, inputs, step);
            if (round < std::ssize(schedule_.batches)) passOn(decoding, logits);
            relay.update();
            if (listeners_.token && inputs.newTokens > 0 && !listeners_.token(decoding.sequence(0).back()))
                decoding.stop();
            if (decoding.isFinished()) lastLogits = logits;
        }
        profiler.finish();
        return lastLogits;
    }

    void passOn(const Decoding& decoding, const at::Tensor& logits) const {
        if (task_ != Task::RunGraph && listeners_.logits) listeners_.logits(logits);
        if (task_ == Task::RunGraph && listeners_.outputs) listeners_.outputs(decoding.outputs());
    }

    void record(size_t batch, int64_t step, double seconds, int64_t diskBytes) {
        (step == 0 ? promptSeconds_[batch] : tokenSeconds_).push_back(seconds);
        (step == 0 ? promptDiskBytes_ : tokenDiskBytes_) += diskBytes + others_->diskBytes();
        if (step > 0) tokenNetworkSeconds_ += others_->networkSeconds();
        threads_.push_back(threadsInUse());
    }

    /// What was measured under the last plan says nothing of this one.
    void startAfresh(Profiler& profiler) {
        layout_ = Layout(model_.outline(), planInForce(model_));
        profiler.follow(seenFrom({}, layout_));
        promptSeconds_.assign(promptSeconds_.size(), {});
        tokenSeconds_.clear();
        promptDiskBytes_ = tokenDiskBytes_ = 0;
        tokenNetworkSeconds_ = 0;
    }

    void watchLogits(const at::Tensor& logits, const RunInputs& inputs, int64_t step) {
        if (nonFiniteInputs_ != nullptr || isFinite(logits)) return;
        nonFiniteInputs_ = &inputs;
        nonFiniteStep_ = step;
    }

    void reportSteps(const std::string& stage, int64_t done, int64_t total) const {
        if (listeners_.steps) listeners_.steps(stage, done, total);
    }

    void keepOutput(const RunInputs& inputs, const Decoding& decoding, const at::Tensor& logits) {
        const std::vector<std::vector<int64_t>> sequences = decoding.sequences();
        if (result_.sequences.empty()) result_.sequences = sequences;
        for (int64_t row = 0; row < std::max<int64_t>(inputs.samples, 1); ++row) {
            const std::vector<int64_t>& sequence = sequences[static_cast<size_t>(row)];
            RunResult::Sample& sample = result_.samples.emplace_back();
            sample.tokens = inputs.withoutPadding(row, sequence);
            if (generates(task_)) {
                sample.newTokens = std::ssize(sequence) - inputs.ids.size(1);
                sample.stopReason = decoding.stopReason(row);
                std::vector<int64_t> words = sample.tokens;
                std::erase_if(words, [&](int64_t token) { return !decoding.isText(row, token); });
                if (tokenizer_ != nullptr) sample.text = tokenizer_->decode(words);
                continue;
            }
            if (task_ == Task::RunGraph) {
                readOutputs(sample, decoding.outputs(), model_.config());
            } else if (embeds(task_)) {
                readEmbedding(sample, logits[row],
                              inputs.padding.defined() ? inputs.padding[row] : at::Tensor(),
                              model_.module().traits().embedding);
            } else {
                readAnswers(sample, logits[row], model_.module().traits(), tokenizer_);
            }
            if (row == 0 && listeners_.text) listeners_.text(sample.inWords());
        }
    }

    void summarise() {
        result_.task = task_;
        result_.sizes = schedule_.largestShape().sizes;
        result_.chunkTokens = schedule_.batches.front().chunkTokens;
        result_.fused = model_.fusion() != nullptr;
        result_.text = result_.samples.front().text;
        result_.answers = result_.samples.front().answers;
        result_.numbers = result_.samples.front().numbers;
        result_.stopReason = result_.samples.front().stopReason;
        if (const RunInputs& inputs = schedule_.batches.front(); inputs.newTokens > 0) {
            result_.decoding = inputs.generation.reportFor(inputs.sampling);
            result_.decoding->windows = mostWindows_;
        }
        if (result_.samples.size() == 1) result_.samples.clear();
        result_.promptTokens = schedule_.usualShape().promptTokens;
        int64_t prompts = 0;
        std::erase(promptSeconds_, std::vector<double>());
        for (const std::vector<double>& repeats : promptSeconds_) {
            result_.prefillSeconds += median(repeats) / static_cast<double>(promptSeconds_.size());
            prompts += std::ssize(repeats);
        }
        // A pass that checks guesses takes all the time for the tokens that it yields.
        if (const double all = std::reduce(tokenSeconds_.begin(), tokenSeconds_.end()); all > 0) {
            result_.secondsPerToken = result_.drafts.wasTried()
                                          ? all / static_cast<double>(tokenSeconds_.size())
                                          : median(tokenSeconds_);
            result_.networkShare = tokenNetworkSeconds_ / all;
        }
        result_.speedups = schedule_.usualShape().speedups;
        result_.threads = static_cast<int>(median(threads_));
        result_.mostThreads = at::get_num_threads();
        result_.diskBytesPerToken = tokenSeconds_.empty() ? promptDiskBytes_ / std::max<int64_t>(prompts, 1)
                                                          : tokenDiskBytes_ / std::ssize(tokenSeconds_);
        result_.swappedBytes = swap_.check();
        result_.simulated = layout_.usesGpus() && currentGpus() != cudaGpus();
        result_.nonFinite = nonFiniteInputs_ != nullptr;
    }

    OpenModel& model_;
    const RunSchedule& schedule_;
    const RunListeners& listeners_;
    const Progress& progress_;
    Task task_;
    const Tokenizer* tokenizer_;
    Layout layout_;
    SwapWatch swap_;
    RoutingTally routing_;
    std::chrono::steady_clock::time_point routingShown_;
    /// While it measures.
    HostProfiler* others_ = nullptr;
    double tokenNetworkSeconds_ = 0;
    /// After each step.
    std::vector<double> threads_;
    RunResult result_;
    /// For each batch, each repeat's.
    std::vector<std::vector<double>> promptSeconds_;
    std::vector<double> tokenSeconds_;
    int64_t promptDiskBytes_ = 0;
    int64_t tokenDiskBytes_ = 0;
    /// The profiler takes each window for a round of its own.
    int64_t windowsRun_ = 0;
    int64_t mostWindows_ = 1;
    /// Where the logits first went wrong.
    const RunInputs* nonFiniteInputs_ = nullptr;
    int64_t nonFiniteStep_ = 0;
};

}  // namespace

bool warnIfNotFinite(const at::Tensor& logits) {
    if (isFinite(logits)) return false;
    warnOfNonFinite({});
    return true;
}

Plan planInForce(OpenModel& model) {
    model.requireWeights();
    const std::optional<Plan> plan = model.plan();
    if (!plan) throw Error("The model has not been placed.");
    return *plan;
}

SettleOnExit::~SettleOnExit() {
    try {
        dispatcher_.settle();
    } catch (const std::exception& error) {
        warn(messageOf(error));
    }
}

RunResult runSchedule(OpenModel& model, const RunSchedule& schedule, const RunListeners& listeners,
                      const Progress& progress) {
    RunResult result;
    Hosts::leadRun(model.sessionPlan().hosts, progress, [&](const Progress& watched) {
        const c10::InferenceMode inference;
        const SettleOnExit settle(model.dispatcher());
        const Cancellation cancellation(model.module(), watched);
        result = Runner(model, schedule, listeners, watched).run();
    });
    return result;
}

}  // namespace layerlane
