#include "core/api/completion_request.h"
#include "core/base/pattern.h"
#include "core/generation/own_sampling.h"
#include "core/generation/reply/reply_stream.h"
#include "core/inputs/chat/chat_format.h"
#include "tests/support/reply_cases.h"
#include "tests/support/tokenizer_cases.h"

namespace layerlane::test {

/// What goes into a turn and what comes out of it, without a model.
class ReplyTest : public QObject {
    Q_OBJECT

    static ChatFormat formatWith(const std::map<std::string, std::string>& files) {
        const std::optional<ChatFormat> format = ChatFormat::fromFiles(filesInMemory(files));
        if (!format) throw std::logic_error("There is no template.");
        return *format;
    }

    static Sampling samplingOf(const std::string& settings, SamplingChoices choices = {},
                               OwnSampling::Source source = OwnSampling::Source::GenerationConfig) {
        const Json json = parseJson(settings, "");
        choices.seed = choices.seed.value_or(0);
        return OwnSampling(JsonView(json, "generation_config.json"), source).with(choices);
    }

    /// A vocabulary of bytes, in which the markers of `text` that have a bar in them are special tokens.
    static Tokenizer withTagsAsSpecialTokens(const std::string& text) {
        Json added = Json::object();
        for (const Pattern::Match& tag : Pattern("｜DSML｜|<[|][^<>]+>|<[^<>]+[|｜]>").findAll(text))
            added[concat(1000 + tag.begin)] = {{"content", text.substr(tag.begin, tag.end - tag.begin)},
                                               {"special", true}};
        const Json config = {{"tokenizer_class", "TikTokenTokenizer"}, {"added_tokens_decoder", added}};
        return Tokenizer::fromFiles(filesInMemory(
            {{"tokenizer_config.json", dumpJson(config)},
             {"tiktoken.model", readTextFile(fixture("tokenizers/tiktoken_folder/tiktoken.model"))}}));
    }

    /// Nothing unless one of the text's tokens ends the answer.
    static std::optional<StopReason> feedAsTokens(ReplyParser& parser, const std::string& text) {
        const Tokenizer tokenizer = withTagsAsSpecialTokens(text);
        ReplyStream stream(parser, tokenizer, {}, {});
        for (const int64_t id : tokenizer.encode(text)) {
            if (!stream.push(id)) break;
        }
        stream.finish();
        return stream.stopReason();
    }

private Q_SLOTS:
    void aReplyIsPartedAlikeHoweverItIsCut_data() {
        QTest::addColumn<std::string>("description");
        for (const Json& row : readJsonFile(fixture("chat/replies.json")))
            QTest::newRow(row["name"].get<std::string>().c_str()) << dumpJson(row);
    }

    void aReplyIsPartedAlikeHoweverItIsCut() {
        QFETCH(const std::string, description);
        const Json row = parseJson(description, "");
        Turn turn{.stopStrings = row.value("stop", std::vector<std::string>()),
                  .endsAtFirstCall = row.value("one_call", false)};
        if (row.contains("tools")) turn.tools = weatherAndClock();
        const std::string text = row["text"];
        for (size_t bytes = 1; bytes <= text.size(); ++bytes) {
            const ChatMessage message = parsedInPieces(turn, row.value("prompt", ""), text, bytes);
            QCOMPARE(message.content, row.value("content", ""));
            QCOMPARE(message.reasoning, row.value("reasoning", ""));
            Json calls = Json::array();
            for (const ToolCall& call : message.toolCalls)
                calls.push_back({{"name", call.name}, {"arguments", parseJson(call.arguments, "")}});
            COMPARE_JSON(calls, row.value("calls", Json::array()));
        }
        ReplyParser parser(turn, row.value("prompt", ""));
        parser.push(text);
        QCOMPARE(parser.stopReason() == StopReason::StopString, row.value("stopped", false));
    }

    void markersThatAreSpecialTokensReachTheParser_data() { aReplyIsPartedAlikeHoweverItIsCut_data(); }

    void markersThatAreSpecialTokensReachTheParser() {
        QFETCH(const std::string, description);
        const Json row = parseJson(description, "");
        Turn turn{.stopStrings = row.value("stop", std::vector<std::string>()),
                  .endsAtFirstCall = row.value("one_call", false)};
        if (row.contains("tools")) turn.tools = weatherAndClock();
        ReplyParser parser(turn, row.value("prompt", ""));
        feedAsTokens(parser, row["text"]);
        QCOMPARE(parser.message().content, row.value("content", ""));
        QCOMPARE(parser.message().reasoning, row.value("reasoning", ""));
        QCOMPARE(parser.message().toolCalls.size(), row.value("calls", Json::array()).size());
    }

    void aModelThatWaitsForAResultHasEndedItsTurn() {
        const Turn turn{.tools = weatherAndClock()};
        for (const auto& [prompt, text] :
             {std::pair{"<|start|>assistant",
                        " to=functions.clock<|channel|>commentary<|message|>{}<|call|>"},
              std::pair{"", "<|tool_call>call:clock{}<tool_call|><|tool_response>"},
              std::pair{"", "<tool_call>clock</tool_call><|observation|>"},
              std::pair{"", "[clock()]<|eom|>"}}) {
            ReplyParser parser(turn, prompt);
            QCOMPARE(feedAsTokens(parser, concat(text, "It is noon.")), StopReason::StopToken);
            QCOMPARE(parser.message().toolCalls.size(), 1);
            QCOMPARE(parser.message().content, "");
        }
    }

    void kimisCallsKeepTheIdsThatItWrote() {
        const Turn turn{.tools = weatherAndClock()};
        ReplyParser parser(turn, "");
        feedAsTokens(parser,
                     "<|tool_call_begin|>functions.clock:7<|tool_call_argument_begin|>{}<|tool_call_end|>");
        QCOMPARE(parser.message().toolCalls, (std::vector<ToolCall>{{"functions.clock:7", "clock", "{}"}}));
    }

    void harmonysWordsBeforeACallJoinItsReasoning() {
        const std::vector<ToolCall> calls{{"a", "clock", "{}"}};
        std::vector<ChatMessage> messages{{"assistant", "Wait.", "Hm.", calls},
                                          {"assistant", "Noon.", "Ah."}};
        moveWordsBeforeCallsToReasoning(messages);
        QCOMPARE(messages[0], (ChatMessage{"assistant", "", "Hm.\n\nWait.", calls}));
        QCOMPARE(messages[1], (ChatMessage{"assistant", "Noon.", "Ah."}));
    }

    void aProcessorsTemplateServesIfTheTokenizerHasNone() {
        std::map<std::string, std::string> files{{"chat_template.json", R"({"chat_template": "processor"})"}};
        QCOMPARE(formatWith(files).render({{"user", "a"}}), "processor");
        files["tokenizer_config.json"] = R"({"chat_template": "tokenizer"})";
        QCOMPARE(formatWith(files).render({{"user", "a"}}), "tokenizer");
    }

    void onlyWhatMightBeAMarkerIsHeldBack() {
        const Turn turn{.stopStrings = {"END"}, .tools = weatherAndClock()};
        ReplyParser parser(turn, "");
        parser.push("One E");
        QCOMPARE(parser.message().content, "One ");
        parser.push("gg <tool");
        QCOMPARE(parser.message().content, "One Egg");
        parser.push(R"(_call>{"name": "clock"}</tool_call>)");
        QCOMPARE(parser.message().toolCalls.size(), 1);
        // As Mistral's templates demand.
        QCOMPARE(parser.message().toolCalls.front().id.size(), 9);
    }

    void toolsAndCallsReachTheTemplateAsInTransformers() {
        const Json expected = readJsonFile(fixture("chat/tools.json"));
        const Turn turn =
            CompletionRequest::parse(CompletionRequest::Kind::Chat, dumpJson(expected["request"])).turn;
        const ChatOptions options{.tools = turn.tools, .variables = turn.templateVariables};
        QCOMPARE(formatWith({{"chat_template.jinja", expected["template"]}}).render(turn.messages, options),
                 expected["text"].get<std::string>());
    }

    void toolsChooseTheirOwnTemplateAndAreNeverDropped() {
        const std::vector<ChatMessage> messages{{"user", "a"}};
        const ChatOptions options{.tools = weatherAndClock()};
        const ChatFormat listed = formatWith({{"tokenizer_config.json", R"({"chat_template": [
            {"name": "default", "template": "plain"}, {"name": "tool_use", "template": "{{ tools | length }}"}]})"}});
        QCOMPARE(listed.render(messages), "plain");
        QCOMPARE(listed.render(messages, options), "2");
        VERIFY_THROWS(InputError, "no place for 'tools'",
                      formatWith({{"chat_template.jinja", "{{ messages }}"}}).render(messages, options));
    }

    void theTemplateSaysWhichTokenEndsATurn() {
        const Tokenizer tokenizer = Tokenizer::fromFolder(fixture("chat/scripted"));
        const auto endsAfter = [&](const std::string& ending) {
            return formatWith({{"chat_template.jinja",
                                "{% for m in messages %}{{ m.content }}" + ending + "{% endfor %}"}})
                .endOfTurnTokens(tokenizer);
        };
        QCOMPARE(endsAfter(" <|end|><greet>"), tokenizer.encode("<|end|>"));
        // As in GLM, where nothing closes a turn but the opening of the next.
        QCOMPARE(endsAfter("{{ '' if loop.last else '<|end|>' }}"), tokenizer.encode("<|end|>"));
        QVERIFY(endsAfter("Hello").empty());
        QVERIFY(endsAfter("<unknown>").empty());
        QVERIFY(endsAfter("{{ raise_exception('no') }}").empty());
    }

    void aModelsSamplingHasTransformersDefaults() {
        QVERIFY(samplingOf(R"({"temperature": 0.6})").isGreedy());
        QVERIFY(samplingOf("{}", {.seed = 3}).isGreedy());
        QCOMPARE(samplingOf(R"({"do_sample": true})"), (Sampling{1, 50, 1}));
        const std::string own =
            R"({"do_sample": true, "temperature": 0.6, "top_k": 20, "top_p": 0.9, "min_p": 0.1})";
        QCOMPARE(samplingOf(own), (Sampling{0.6, 20, 0.9, 0, 0.1}));
        QCOMPARE(samplingOf(own, {.temperature = 1.5, .seed = 4}), (Sampling{1.5, 20, 0.9, 4, 0.1}));
        QCOMPARE(samplingOf("{}", {.topP = 0.5}), (Sampling{1, 50, 0.5}));
        QCOMPARE(samplingOf(R"({"top_k": 7})", {}, OwnSampling::Source::Gguf), (Sampling{1, 7, 1}));
        QVERIFY(samplingOf("{}", {}, OwnSampling::Source::Gguf).isGreedy());
        VERIFY_THROWS(InputError, "'top_p' is 2", samplingOf(R"({"top_p": 2})"));
    }

    void penaltiesFollowOpenAisFormula() {
        const Json own = {{"repetition_penalty", 100}};
        std::vector<TokenRule> rules = readTokenRules(JsonView(own, ""), {4});
        Penalties{.presence = 0.5, .frequency = 1, .repetition = 2, .biases = {{3, -3}}}.addTo(rules, 4);
        // The first token is the prompt, which only the repetition penalty counts.
        const std::vector<int64_t> tokens{0, 1, 2, 1};
        std::vector<float> scores(4, 8);
        for (const TokenRule& rule : rules) rule.apply(scores, {.tokens = tokens, .prompt = 1});
        QCOMPARE(scores, (std::vector<float>{4, 4 - 2.5F, 4 - 1.5F, 8 - 3}));
        VERIFY_THROWS(InputError, "token id 4", Penalties{.biases = {{4, 1}}}.addTo(rules, 4));
    }
};

LAYERLANE_SUITE(ReplyTest)

}  // namespace layerlane::test

#include "reply_test.moc"
