#include "tests/fuzz/conversation_targets.h"

#include "core/api/access.h"
#include "core/api/completion_request.h"
#include "core/base/platform/json_file.h"
#include "core/base/strings.h"
#include "core/inputs/chat/chat_format.h"
#include "core/inputs/text/unicode.h"
#include "tests/support/memory_files.h"
#include "tests/support/reply_cases.h"

namespace layerlane::test {
namespace {

void demand(bool holds, const char* property) {
    if (!holds) throw std::logic_error(property);
}

void parseApiRequest(std::string_view bytes) {
    using Kind = CompletionRequest::Kind;
    const bool isChat = bytes.find("messages") != std::string_view::npos;
    const CompletionRequest request = CompletionRequest::parse(isChat ? Kind::Chat : Kind::Text, bytes);
    const Turn& turn = request.turn;
    demand(turn.plainPrompt.has_value() == turn.messages.empty(), "A request has two inputs, or none.");
    demand(turn.maxNewTokens.value_or(1) > 0 && request.sampling.seed.value_or(0) >= 0 &&
               request.sampling.temperature.value_or(0) >= 0,
           "A setting is out of its range.");
    parsedInPieces(turn, "", "a<function=weather><parameter=days>1</parameter></function>", 3);
    if (!isChat) return;
    const auto files = std::make_shared<MemoryFiles>();
    files->contents = {{"chat_template.jinja", "{{ tools | tojson }}{{ messages | tojson }}"}};
    const std::optional<ChatFormat> format = ChatFormat::fromFiles(
        {files->folder(), [files](const std::string& name) { return files->open(name); }});
    demand(format && isValidUtf8(format->render(turn.messages,
                                                {.tools = turn.tools, .variables = turn.templateVariables})),
           "A request renders as broken text.");
}

std::vector<std::string> apiRequestSeeds(const std::filesystem::path& fixtures) {
    return {
        dumpJson(readJsonFile(fixtures / "chat/tools.json")["request"]),
        R"({"prompt":[[1,2]],"stop":["a","bc"],"seed":5,"logit_bias":{"7":-1},"temperature":0.5,"n":1})",
        R"({"messages":[{"role":"user","content":[{"type":"text","text":"a"}]}],"max_tokens":9,"stream":true,)"
        R"("stream_options":{"include_usage":true},"chat_template_kwargs":{"a":[1.5]},"tool_choice":"auto"})"};
}

constexpr const char* harmonyPrompt = "<|start|>assistant";

/// The first byte chooses the settings. Only text that is not UTF-8, which no tokenizer gives, is refused.
void parseReply(std::string_view bytes) {
    if (bytes.empty() || !isValidUtf8(bytes.substr(1))) throw InputError("It is not text.");
    const int flags = static_cast<unsigned char>(bytes.front());
    const std::string_view text = bytes.substr(1);
    Turn turn{.endsAtFirstCall = (flags & 2) != 0};
    if ((flags & 1) != 0) turn.tools = weatherAndClock();
    if ((flags & 4) != 0) turn.stopStrings = {"\n\n", "a\nb", "éé"};
    const std::string_view prompt = (flags & 64) != 0 ? harmonyPrompt : (flags & 8) != 0 ? "<think>" : "";
    const ChatMessage whole = parsedInPieces(turn, prompt, text, bytes.size());
    for (const size_t piece : {1, 5})
        demand(parsedInPieces(turn, prompt, text, piece) == whole, "A reply depends on how it is cut.");
    demand(isValidUtf8(whole.content) && isValidUtf8(whole.reasoning), "A character is split.");
    for (const ToolCall& call : whole.toolCalls)
        demand(!call.name.empty() && call.arguments.starts_with('{'), "A call has no name or no arguments.");
}

std::vector<std::string> replySeeds(const std::filesystem::path& fixtures) {
    std::vector<std::string> seeds;
    for (const Json& row : readJsonFile(fixtures / "chat/replies.json")) {
        const int flags =
            1 | (row.contains("stop") ? 4 : 0) | (row.value("prompt", "") == harmonyPrompt ? 64 : 0);
        seeds.push_back(concat(static_cast<char>(flags), row["text"].get<std::string>()));
    }
    return seeds;
}

/// Three lines: the Host, the Origin and the Authorization.
void parseAccess(std::string_view bytes) {
    std::vector<std::string> lines = split(bytes, '\n');
    lines.resize(3);
    const ClientRequest request{
        .headers = {{"host", lines[0]}, {"origin", lines[1]}, {"authorization", lines[2]}}};
    const Access access({.key = "k"});
    access.checkSource(request);
    access.checkKey(request);
    demand(lines[2].find('k') != std::string::npos, "A request without the key is let in.");
    demand(lowered(lines[1]).ends_with(lowered(lines[0])), "A foreign page is let in.");
}

}  // namespace

FuzzTarget apiRequestTarget() {
    return {"api_request", &parseApiRequest, &apiRequestSeeds};
}

FuzzTarget replyTarget() {
    return {"reply", &parseReply, &replySeeds};
}

FuzzTarget accessTarget() {
    return {"access", &parseAccess, [](const std::filesystem::path& /*fixtures*/) {
                return std::vector<std::string>{"localhost:80\nhttp://localhost:80\nBearer k\nunread",
                                                "[::1]\nhttp://[::1]\nbearer  k\nunread"};
            }};
}

}  // namespace layerlane::test
