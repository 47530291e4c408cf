#include "core/api/completion_request.h"

#include <algorithm>
#include <array>

#include "core/api/api_error.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

using RequestKind = CompletionRequest::Kind;

/// As in OpenAI's API.
constexpr int64_t usualTextTokens = 16;

/// They tell OpenAI about the caller, and change no answer. Any name is taken for the one model.
constexpr auto idleFields =
    std::to_array<std::string_view>({"model", "user", "metadata", "service_tier", "safety_identifier",
                                     "prompt_cache_key", "prompt_cache_retention"});

/// The fields that are supported only with the value, as JSON, that asks for nothing.
constexpr auto neutralValues = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"n", "1"},
    {"best_of", "1"},
    {"echo", "false"},
    {"suffix", R"("")"},
    {"logprobs", "false"},
    {"top_logprobs", "0"},
    {"store", "false"},
    {"modalities", R"(["text"])"},
    {"response_format", R"({"type":"text"})"},
});

[[noreturn]] void refuseValue(const JsonView& value, const std::string& remedy) {
    constexpr size_t longestShown = 60;
    const std::string shown = dumpJson(value.json());
    throw ApiError(
        400,
        concat(inQuotes(value.key()), shown.size() <= longestShown ? " as " + shown : " as it is given",
               " is not supported. ", remedy),
        "unsupported_value");
}

double numberWithin(const JsonView& value, double least, double most) {
    const double number = value.number();
    if (number < least || number > most)
        value.expect(concat("a number from ", formatNumber(least), " to ", formatNumber(most)));
    return number;
}

std::vector<JsonView> elementsUpTo(const JsonView& list, size_t most) {
    if (list.json().is_array() && list.json().size() > most) list.expect(concat("a list of at most ", most));
    return list.elements();
}

/// Text, or a list of parts that are text.
std::string readContent(const JsonView& content) {
    if (!content.json().is_array()) return content.text();
    std::vector<std::string> parts;
    for (const JsonView& part : content.elements()) {
        if (part["type"].text() != "text")
            refuseValue(part["type"],
                        "Models do not take pictures, sounds or files here yet. Send only text.");
        parts.push_back(part["text"].text());
    }
    return join(parts, "\n");
}

void requireFunction(const JsonView& tool) {
    if (tool["type"].textOr("function") != "function")
        refuseValue(tool["type"], "A tool must be a function.");
    if (tool["function"]["name"].text().empty()) tool["function"]["name"].expect("a name");
}

ChatMessage readMessage(const JsonView& view) {
    ChatMessage message{view["role"].text()};
    if (message.role == "developer") message.role = "system";
    const bool isAssistant = message.role == "assistant";
    if (!isAssistant && message.role != "system" && message.role != "user" && message.role != "tool")
        view["role"].expect("system, developer, user, assistant or tool");
    for (const char* key : {"audio", "function_call"}) {
        if (view[key]) refuseValue(view[key], "A message may have text and 'tool_calls'.");
    }
    if (view["content"] || !isAssistant) message.content = readContent(view["content"]);
    if (message.role == "tool") message.toolCallId = view["tool_call_id"].text();
    if (!isAssistant) return message;
    message.reasoning = view["reasoning_content"].textOr(view["reasoning"].textOr(""));
    for (const JsonView& call : view["tool_calls"].elements()) {
        requireFunction(call);
        message.toolCalls.push_back(
            {call["id"].text(), call["function"]["name"].text(), call["function"]["arguments"].textOr("")});
    }
    return message;
}

class RequestReader {
public:
    explicit RequestReader(RequestKind kind) : request_{kind} {}

    CompletionRequest read(const JsonView& body) {
        for (const JsonView& field : body.members()) {
            if (field) blaming(field, [&] { readField(field); });
        }
        const JsonView input = body[request_.kind == RequestKind::Chat ? "messages" : "prompt"];
        if (!input)
            throw ApiError(400, concat("The request has no ", inQuotes(input.key()), "."),
                           "missing_required_parameter", input.key());
        Turn& turn = request_.turn;
        if (!mayCall_) turn.tools = nullptr;
        if (!mayReason_) turn.setThinking(false);
        if (request_.kind == RequestKind::Text && !turn.maxNewTokens) turn.maxNewTokens = usualTextTokens;
        return std::move(request_);
    }

private:
    /// Names the field in whatever reading it throws.
    static void blaming(const JsonView& field, const std::function<void()>& read) {
        try {
            read();
        } catch (const ApiError& error) {
            throw ApiError(400, error.what(), error.code(), field.key());
        } catch (const InputError& error) {
            throw ApiError(400, error.what(), "invalid_value", field.key());
        }
    }

    void readField(const JsonView& field) {
        const std::string& key = field.key();
        if (std::ranges::count(idleFields, key) > 0) return;
        for (const auto& [name, neutral] : neutralValues) {
            if (key != name) continue;
            if (field.json() == parseJson(neutral, "")) return;
            refuseValue(field, concat("Leave it out, or make it ", neutral, "."));
        }
        if (readSampling(field) || readPenalty(field) || readEnding(field)) return;
        if (request_.kind == RequestKind::Chat ? readChat(field) : readPrompt(field)) return;
        throw ApiError(400, concat(inQuotes(key), " is not supported. Leave it out."),
                       "unsupported_parameter");
    }

    /// This and the next four say whether the field is one of theirs.
    bool readSampling(const JsonView& field) {
        SamplingChoices& sampling = request_.sampling;
        if (field.key() == "temperature") {
            sampling.temperature = numberWithin(field, 0, 2);
        } else if (field.key() == "top_p") {
            sampling.topP = numberWithin(field, 0, 1);
        } else if (field.key() == "min_p") {
            sampling.minP = numberWithin(field, 0, 1);
        } else if (field.key() == "top_k") {
            // Other servers take -1 for all.
            sampling.topK = std::max<int64_t>(field.integer(-1), 0);
        } else if (field.key() == "seed") {
            sampling.seed = field.integer(INT64_MIN) & INT64_MAX;
        } else {
            return false;
        }
        return true;
    }

    bool readPenalty(const JsonView& field) {
        Penalties& penalties = request_.turn.penalties;
        if (field.key() == "presence_penalty") {
            penalties.presence = numberWithin(field, -2, 2);
        } else if (field.key() == "frequency_penalty") {
            penalties.frequency = numberWithin(field, -2, 2);
        } else if (field.key() == "repetition_penalty") {
            penalties.repetition = numberWithin(field, 0.01, 100);
        } else if (field.key() == "logit_bias") {
            for (const JsonView& bias : field.members()) {
                const std::optional<int64_t> id = parseInteger(bias.key());
                if (!id) bias.fail("is not a token id. The keys must be ids, such as \"50256\".");
                penalties.biases[*id] = numberWithin(bias, -100, 100);
            }
        } else {
            return false;
        }
        return true;
    }

    bool readEnding(const JsonView& field) {
        Turn& turn = request_.turn;
        if (field.key() == "max_tokens" || field.key() == "max_completion_tokens") {
            turn.maxNewTokens = std::min(field.integer(1), turn.maxNewTokens.value_or(INT64_MAX));
        } else if (field.key() == "stop") {
            readStopStrings(field);
        } else if (field.key() == "stream") {
            request_.streams = field.flag();
        } else if (field.key() == "stream_options") {
            request_.streamsUsage = field["include_usage"].flagOr(false);
        } else {
            return false;
        }
        return true;
    }

    bool readChat(const JsonView& field) {
        Turn& turn = request_.turn;
        if (field.key() == "messages") {
            for (const JsonView& message : elementsUpTo(field, CompletionRequest::mostMessages))
                turn.messages.push_back(readMessage(message));
            if (turn.messages.empty()) field.expect("a list of one or more messages");
        } else if (field.key() == "tools") {
            readTools(field);
        } else if (field.key() == "tool_choice") {
            mayCall_ = field.json() == "auto";
            if (!mayCall_ && field.json() != "none")
                refuseValue(field, R"(Nothing makes the model call a tool, so use "auto" or "none".)");
        } else if (field.key() == "parallel_tool_calls") {
            turn.endsAtFirstCall = !field.flag();
        } else if (field.key() == "reasoning_effort") {
            readReasoningEffort(field);
        } else if (field.key() == "chat_template_kwargs") {
            if (!field.json().is_object()) field.expect("an object");
            turn.templateVariables = field.json();
        } else {
            return false;
        }
        return true;
    }

    void readReasoningEffort(const JsonView& field) {
        const std::string effort = field.text();
        if (effort != "none" && effort != "low" && effort != "medium" && effort != "high")
            refuseValue(field, R"(Use "low", "medium" or "high", or turn reasoning off with "none".)");
        mayReason_ = effort != "none";
        if (mayReason_) request_.turn.reasoningEffort = effort;
    }

    bool readPrompt(const JsonView& field) {
        if (field.key() != "prompt") return false;
        const Json& json = field.json();
        const bool isListOfPrompts = json.is_array() && !json.empty() && !json.front().is_number();
        if (isListOfPrompts && json.size() > 1) refuseValue(field, "Send one prompt in each request.");
        const JsonView prompt = isListOfPrompts ? field.elements().front() : field;
        if (prompt.json().is_array()) {
            request_.turn.plainPrompt = prompt.integers();
        } else {
            request_.turn.plainPrompt = prompt.text();
        }
        return true;
    }

    void readStopStrings(const JsonView& field) {
        for (const JsonView& stop : field.json().is_string()
                                        ? std::vector{field}
                                        : elementsUpTo(field, CompletionRequest::mostStopStrings)) {
            if (request_.turn.stopStrings.emplace_back(stop.text()).size() >
                CompletionRequest::longestStopString)
                stop.expect(concat("text of at most ", CompletionRequest::longestStopString, " bytes"));
        }
    }

    void readTools(const JsonView& field) {
        for (const JsonView& tool : elementsUpTo(field, CompletionRequest::mostTools)) {
            requireFunction(tool);
            if (const JsonView strict = tool["function"]["strict"]; strict.flagOr(false))
                refuseValue(strict, "Nothing holds the model to a function's schema, so make it false.");
        }
        if (!field.json().empty()) request_.turn.tools = field.json();
    }

    CompletionRequest request_;
    bool mayCall_ = true;
    bool mayReason_ = true;
};

}  // namespace

CompletionRequest CompletionRequest::parse(Kind kind, std::string_view body) {
    const std::string source = "The request";
    if (JsonCensus::of(body).values > mostValues)
        throw ApiError(413, concat(source, " holds more than the limit of ", mostValues, " JSON values."));
    Json json;
    try {
        json = parseJson(body, source);
    } catch (const InputError& error) {
        // Its last sentence is advice about damaged files.
        const std::string message = error.what();
        throw ApiError(400, message.substr(0, message.rfind(". ")) + ".", "invalid_json");
    }
    if (!json.is_object()) throw ApiError(400, source + " must be a JSON object.", "invalid_json");
    return RequestReader(kind).read(JsonView(json, source));
}

}  // namespace layerlane
