#include "core/engine/converse/responder.h"

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/generation/reply/reply_stream.h"
#include "core/inputs/tokenizer_source.h"

namespace layerlane {
namespace {

OpenModel& requireTalker(OpenModel& model) {
    if (!model.awaitsDownload()) model.requireWeights();
    if (const Task task = model.summary().task; task != Task::ContinueText)
        throw InputError(concat("This model is for ", nameOf(task),
                                ", so it cannot hold a conversation. Use one that continues text."));
    // The demo has read its tokenizer already, and its files are gone.
    if (!model.summary().randomWeights && !model.tokenizerSource().hasVocabulary())
        throw InputError(
            "The model has no tokenizer, so it cannot hold a conversation. Put its tokenizer.json beside "
            "it.");
    return model;
}

std::vector<ChatMessage> messagesFor(const Turn& turn, const Tokenizer& tokenizer) {
    std::vector<ChatMessage> messages = turn.messages;
    const auto isToken = [&](std::string_view word) { return tokenizer.idOf(std::string(word)).has_value(); };
    if (std::ranges::all_of(HarmonyReader::markers, isToken)) moveWordsBeforeCallsToReasoning(messages);
    return messages;
}

ChatOptions optionsFor(const Turn& turn, const ChatFormat& format) {
    ChatOptions options{.tools = turn.tools, .variables = turn.templateVariables};
    if (turn.reasoningEffort.empty()) return options;
    if (!format.takesReasoningEffort())
        throw InputError(
            "The model's chat template has no place for 'reasoning_effort'. Leave it out, or make it "
            "\"none\".");
    options.variables["reasoning_effort"] = turn.reasoningEffort;
    return options;
}

}  // namespace

Responder::Responder(OpenModel& model, const Workload& workload)
    : model_(requireTalker(model)),
      context_(std::min(workload.context, model.summary().positionLimit)),
      chunkTokens_(workload.chunkTokens),
      speedups_(workload.speedups),
      ownSampling_(model.generationSettings(), model.hasGgufSettings()
                                                   ? OwnSampling::Source::Gguf
                                                   : OwnSampling::Source::GenerationConfig) {}

RunShape Responder::shapeFor(const Workload& workload) {
    Workload alone = workload;
    alone.batch = 1;
    return alone.plannedShape();
}

const ChatFormat& Responder::chatFormat() {
    if (!format_) format_ = model_.tokenizerSource().chatFormat();
    if (!format_)
        throw InputError(
            "The model has no chat template, so it can only continue text. Use its instruct version.");
    return *format_;
}

Reply Responder::answer(const Turn& turn, const ReplyListeners& listeners, const Progress& progress) {
    return answerPrepared(prepare(turn), listeners, progress);
}

Responder::Prepared Responder::prepare(Turn turn) {
    Prepared prepared{.turn = std::move(turn), .endTokens = model_.stopTokens()};
    encode(prepared);
    const int64_t length = std::ssize(prepared.tokens);
    if (length == 0) throw InputError("The prompt is empty. Give the model some text.");
    if (length >= context_)
        throw ContextFull(concat("The prompt has ", length,
                                 " tokens, which leaves no room in the context of ", context_,
                                 ". Shorten it, or raise the context."));
    prepared.inputs = inputsFor(prepared.turn, prepared.tokens);
    return prepared;
}

void Responder::encode(Prepared& prepared) {
    const Turn& turn = prepared.turn;
    const Tokenizer& tokenizer = model_.tokenizer();
    if (turn.plainPrompt) {
        const auto* text = std::get_if<std::string>(&*turn.plainPrompt);
        if (text != nullptr) refuseIfFarTooLong(*text);
        prepared.tokens =
            text != nullptr ? tokenizer.encode(*text) : std::get<std::vector<int64_t>>(*turn.plainPrompt);
        return;
    }
    const ChatFormat& format = chatFormat();
    prepared.text = format.render(messagesFor(turn, tokenizer), optionsFor(turn, format));
    refuseIfFarTooLong(prepared.text);
    prepared.tokens = format.encodeRendered(tokenizer, prepared.text);
    if (endOfTurnTokens_.empty()) endOfTurnTokens_ = format.endOfTurnTokens(tokenizer);
    prepared.endTokens.insert(prepared.endTokens.end(), endOfTurnTokens_.begin(), endOfTurnTokens_.end());
}

/// Tokenizing megabytes would take more time and memory than the run that is refused.
void Responder::refuseIfFarTooLong(const std::string& text) {
    if (model_.tokenizer().isFarLongerThan(text, context_))
        throw ContextFull(concat("The prompt has ", formatBytes(std::ssize(text)),
                                 " of text, which is far past the context of ", context_,
                                 " tokens. Shorten it, or raise the context."));
}

RunInputs Responder::inputsFor(const Turn& turn, const std::vector<int64_t>& prompt) {
    const int64_t room = context_ - std::ssize(prompt);
    RunInputs inputs;
    inputs.ids = at::tensor(prompt, at::kLong).unsqueeze(0);
    inputs.sampling = turn.sampling ? *turn.sampling : sampling();
    inputs.chunkTokens = chunkTokens_;
    inputs.speedups = speedups_;
    inputs.keptContext = context_;
    inputs.complete(model_, std::clamp<int64_t>(turn.maxNewTokens.value_or(room), 1, room), "The prompt");
    inputs.prepareStopStrings(model_);
    turn.penalties.addTo(inputs.generation.rules, model_.summary().vocabulary);
    // A run reports the keys that are left as having been overridden.
    std::erase_if(inputs.generation.samplingKeys,
                  [&](const std::string& key) { return ownSampling_.isFollowed(key, inputs.sampling); });
    return inputs;
}

Reply Responder::answerPrepared(const Prepared& prepared, const ReplyListeners& listeners,
                                const Progress& progress) {
    ReplyParser parser(prepared.turn, prepared.text,
                       {listeners.content, listeners.reasoning, listeners.toolCall});
    ReplyStream stream(parser, model_.tokenizer(), prepared.endTokens,
                       prepared.turn.plainPrompt ? std::span(prepared.tokens) : std::span<const int64_t>());
    Reply reply;
    RunListeners run = listeners.run;
    run.text = nullptr;
    run.token = [&](int64_t token) {
        reply.tokens.push_back(token);
        return stream.push(token);
    };
    reply.run = runSchedule(model_, {{prepared.inputs}}, run, progress);
    stream.finish();
    if (stream.stopReason()) reply.run.stopReason = stream.stopReason();
    reply.message = parser.message();
    return reply;
}

}  // namespace layerlane
