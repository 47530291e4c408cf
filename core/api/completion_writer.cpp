#include "core/api/completion_writer.h"

#include "core/generation/reply/tool_calls.h"

namespace layerlane {
namespace {

const char* finishReasonOf(const Reply& reply) {
    if (reply.run.stopReason == StopReason::Length) return "length";
    return reply.message.toolCalls.empty() ? "stop" : "tool_calls";
}

Json usageOf(const Reply& reply) {
    return {{"prompt_tokens", reply.run.promptTokens},
            {"completion_tokens", reply.tokens.size()},
            {"total_tokens", reply.run.promptTokens + std::ssize(reply.tokens)},
            {"prompt_tokens_details", {{"cached_tokens", reply.run.cachedTokens}}}};
}

Json callToJson(const ToolCall& call) {
    return {{"id", call.id},
            {"type", "function"},
            {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
}

Json answerToJson(const ChatMessage& message) {
    const bool onlyCalls = message.content.empty() && !message.toolCalls.empty();
    Json json = {
        {"role", "assistant"}, {"content", onlyCalls ? Json() : Json(message.content)}, {"refusal", nullptr}};
    if (!message.reasoning.empty()) json["reasoning_content"] = message.reasoning;
    for (const ToolCall& call : message.toolCalls) json["tool_calls"].push_back(callToJson(call));
    return json;
}

}  // namespace

CompletionWriter::CompletionWriter(const CompletionRequest& request, std::string modelName, int64_t created)
    : isChat_(request.kind == CompletionRequest::Kind::Chat),
      streamsUsage_(request.streamsUsage),
      id_((isChat_ ? "chatcmpl-" : "cmpl-") + randomIdentifier(24)),
      modelName_(std::move(modelName)),
      created_(created) {}

Json CompletionWriter::envelope(Json choices, bool isChunk) const {
    const char* object = !isChat_ ? "text_completion" : isChunk ? "chat.completion.chunk" : "chat.completion";
    Json json = {{"id", id_}, {"object", object}, {"created", created_}, {"model", modelName_}};
    json["choices"] = std::move(choices);
    if (isChunk && streamsUsage_) json["usage"] = nullptr;
    return json;
}

Json CompletionWriter::withChoice(Json part, Json finishReason, bool isChunk) const {
    Json choice = {{"index", 0}};
    choice[!isChat_ ? "text" : isChunk ? "delta" : "message"] = std::move(part);
    choice["logprobs"] = nullptr;
    choice["finish_reason"] = std::move(finishReason);
    return envelope(Json::array({std::move(choice)}), isChunk);
}

Json CompletionWriter::whole(const Reply& reply) const {
    Json json = withChoice(isChat_ ? answerToJson(reply.message) : Json(reply.message.content),
                           finishReasonOf(reply), false);
    json["usage"] = usageOf(reply);
    return json;
}

std::vector<Json> CompletionWriter::opening() const {
    std::vector<Json> chunks;
    if (isChat_) chunks.push_back(withChoice({{"role", "assistant"}, {"content", ""}}, nullptr, true));
    return chunks;
}

Json CompletionWriter::reasoning(const std::string& text) const {
    return withChoice({{"reasoning_content", text}}, nullptr, true);
}

Json CompletionWriter::content(const std::string& text) const {
    return withChoice(isChat_ ? Json{{"content", text}} : Json(text), nullptr, true);
}

Json CompletionWriter::toolCall(const ToolCall& call) {
    Json entry = callToJson(call);
    entry["index"] = callsWritten_++;
    return withChoice({{"tool_calls", Json::array({std::move(entry)})}}, nullptr, true);
}

std::vector<Json> CompletionWriter::closing(const Reply& reply) const {
    std::vector<Json> chunks;
    chunks.push_back(withChoice(isChat_ ? Json::object() : Json(""), finishReasonOf(reply), true));
    if (streamsUsage_) chunks.emplace_back(envelope(Json::array(), true))["usage"] = usageOf(reply);
    return chunks;
}

}  // namespace layerlane
