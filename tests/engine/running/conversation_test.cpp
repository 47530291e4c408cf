#include <csignal>

#include "core/checkpoint/hub/http.h"
#include "core/engine/converse/responder.h"
#include "core/engine/decode/sampler.h"
#include "core/report/view/turns.h"
#include "tests/engine/command_line.h"
#include "tests/engine/support.h"
#include "tests/support/http_client.h"

namespace layerlane::test {

/// The Responder, and the commands that use it. The fixtures come from tests/reference/make_conversations.py,
/// which also has the scripts that the tiny model follows.
class ConversationTest : public SimulatedSuite {
    Q_OBJECT

    /// The tiny model, in a folder of its own.
    struct Scripted {
        TemporaryFolder folder;
        std::filesystem::path path = copyOfModel("llama", folder.path());

        Scripted() {
            for (const auto& file : std::filesystem::directory_iterator(fixture("chat/scripted")))
                writeTextFile(path / file.path().filename(), readTextFile(file.path()));
        }

        std::unique_ptr<OpenModel> placed() const {
            auto model = std::make_unique<OpenModel>(ModelReference{ModelReference::Kind::Path, utf8(path)});
            model->place({{"", Placement::cpu()}});
            return model;
        }

        QStringList words(const QString& command, const QStringList& flags = {}) const {
            return QStringList{command, QString::fromStdString(utf8(path))} + flags;
        }
    };

    /// `layerlane-cli api`, once it listens.
    struct Served {
        ScopedVariables variables{{{"LAYERLANE_API_KEY", testKey}}};
        CommandLine process;
        std::string url;

        explicit Served(const QStringList& words) : process(words + QStringList{"--port", "0", "--json"}) {
            while (!process.canReadLine() && process.waitForReadyRead(-1)) {
            }
            url = parseJson(process.readLine().toStdString(),
                            process.readAllStandardError().toStdString())["url"];
        }
        ~Served() {
            process.kill();
            process.waitForFinished();
        }
        Served(const Served&) = delete;
        Served& operator=(const Served&) = delete;

        HttpClient::Response post(const std::string& path, const Json& body) const {
            return HttpClient(url).send(HttpClient::request("POST /v1/" + path, dumpJson(body))).receive();
        }
    };

    static Json saying(const std::string& text, const Json& more = Json::object()) {
        Json body = {{"messages", Json::array({{{"role", "user"}, {"content", text}}})}};
        body.update(more);
        return body;
    }

    static std::vector<Json> linesOf(const CommandLine::Outcome& outcome) {
        std::vector<Json> lines;
        for (const std::string& line : split(trimmed(outcome.output), '\n'))
            lines.push_back(parseJson(line, outcome.errors));
        return lines;
    }

    /// Why that model cannot be had from the Hub; empty if it can.
    static std::string obstacleTo(const std::string& id) {
        try {
            const OpenModel model({ModelReference::Kind::Hub, id, "float32"});
            return "";
        } catch (const NetworkError& error) {
            return error.what();
        } catch (const InputError& error) {
            return error.what();
        }
    }

private Q_SLOTS:
    void minPComesAfterTemperatureAndTopPAsInTransformers() {
        constexpr int draws = 20000;
        const std::array logits{std::log(3.0F), std::log(12.0F), std::log(6.0F), std::log(9.0F)};
        for (const Json& row : readJsonFile(fixture("chat/min_p.json"))) {
            Sampler sampler({.temperature = row["temperature"], .topP = row["top_p"], .minP = row["min_p"]});
            std::array<double, 4> shares{};
            for (int draw = 0; draw < draws; ++draw) shares.at(sampler.draw(logits)) += 1.0 / draws;
            for (size_t token = 0; token < shares.size(); ++token) {
                const double expected = row["shares"][token];
                // Four standard deviations.
                QCOMPARE_LE(std::abs(shares[token] - expected), expected > 0 ? 0.014 : 0);
            }
        }
    }

    void anAnswerEndsWhereTheTemplateEndsATurn() {
        const Scripted scripted;
        const auto model = scripted.placed();
        Responder responder(*model, {});
        std::vector<std::string> pieces;
        const auto note = [&](const std::string& piece) { pieces.push_back(piece); };
        const Reply greeting = responder.answer({{{"user", "hi"}}}, {note});
        QCOMPARE(join(pieces, "|"), "Hello| there|,| café|.");
        QCOMPARE(greeting.tokens.size(), 6);
        QCOMPARE(greeting.run.stopReason, StopReason::StopToken);
        // Its tags are special tokens, which decoding would drop.
        QCOMPARE(responder.answer({{{"user", "think"}}}).message, (ChatMessage{"assistant", "Yes", "Hm..."}));
    }

    void anAnswerKeepsWithinTheContext() {
        const Scripted scripted;
        const auto model = scripted.placed();
        Responder responder(*model, {.context = 20});
        const Reply full = responder.answer({.messages = {{"user", "sing"}}, .maxNewTokens = 100});
        QCOMPARE(full.tokens.size(), 20 - 5);
        VERIFY_CONTAINS(describeTurn(full.run, 20), "Cut off by a full context: 15 tokens");
        VERIFY_CONTAINS(
            describeTurn(responder.answer({.messages = {{"user", "sing"}}, .maxNewTokens = 3}).run, 20),
            "Cut off at the longest answer allowed: 3 tokens");
        QCOMPARE(responder.answer({{{"user", std::string(18, 'a')}}}).message.content, "Hello");
        VERIFY_THROWS(ContextFull, "has 20 tokens", responder.answer({{{"user", std::string(19, 'a')}}}));
        VERIFY_THROWS(ContextFull, "far past", responder.answer({{{"user", std::string(1000000, 'a')}}}));
    }

    void aModelWithoutATemplateStillContinuesText() {
        OpenModel demo({});
        demo.place({{"", Placement::cpu()}});
        Responder responder(demo, {});
        const std::string prompt = "baba dodo";
        const RunResult run = runModel(demo, firstBatchOf(demo, {.prompt = prompt, .maxNewTokens = 4}));
        QCOMPARE(prompt + responder.answer({.maxNewTokens = 4, .plainPrompt = prompt}).message.content,
                 run.output());
        VERIFY_THROWS(InputError, "no chat template", responder.answer({{{"user", prompt}}}));
    }

    void theModelsOwnSamplingApplies() {
        const Scripted scripted;
        writeTextFile(scripted.path / "generation_config.json",
                      R"({"do_sample": true, "temperature": 5, "top_p": 0.9, "typical_p": 0.5})");
        const auto model = scripted.placed();
        Responder responder(*model, {});
        Turn turn{.messages = {{"user", "hi"}}, .maxNewTokens = 30};
        const Reply first = responder.answer(turn);
        const DecodingReport report = first.run.decoding.value_or(DecodingReport());
        QCOMPARE(report.sampling, (Sampling{5, 50, 0.9, report.sampling.seed}));
        QCOMPARE(report.overridden, std::vector<std::string>{"typical_p"});
        QVERIFY(responder.sampling().seed != report.sampling.seed ||
                responder.sampling().seed != report.sampling.seed);
        turn.sampling = report.sampling;
        QCOMPARE(responder.answer(turn).tokens, first.tokens);
    }

    void aTurnReadsOnlyWhatIsNewAndAnswersAsIfAfresh() {
        const Scripted scripted;
        const auto model = scripted.placed();
        Responder responder(*model, {.chunkTokens = 8});
        const auto logitsOf = [](Responder& by, const Turn& turn, Reply& reply) {
            std::vector<at::Tensor> steps;
            ReplyListeners listeners;
            listeners.run.logits = [&](const at::Tensor& logits) { steps.push_back(logits.clone()); };
            reply = by.answer(turn, listeners);
            return at::cat(steps, 1);
        };
        const auto afresh = [&](const Turn& turn) {
            const auto other = scripted.placed();
            Responder fresh(*other, {});
            Reply reply;
            return logitsOf(fresh, turn, reply);
        };
        Turn turn{{{"user", std::string(30, 'a')}}};
        Reply reply = responder.answer(turn);
        QCOMPARE(reply.run.cachedTokens, 0);

        turn.messages.insert(turn.messages.end(), {reply.message, {"user", "bcd"}});
        VERIFY_CLOSE(logitsOf(responder, turn, reply), afresh(turn), 1e-4);
        // The first prompt, and all of its answer but the last token, which was never fed back.
        QCOMPARE(reply.run.cachedTokens, 31 + 5);
        QCOMPARE(reply.run.promptTokens, 31 + 6 + 4);

        // An answer that is stopped part of the way through the model leaves the cache sound.
        std::stop_source stop;
        LambdaHook& hook = addLambdaHook(model->module().module("model.layers.0.mlp"));
        hook.before = [&](Arguments&) { stop.request_stop(); };
        turn.messages.front().content[20] = 'b';
        VERIFY_THROWS(Cancelled, "Stopped", responder.answer(turn, {}, {{}, stop.get_token()}));
        VERIFY_CLOSE(logitsOf(responder, turn, reply), afresh(turn), 1e-4);
        QCOMPARE(reply.run.cachedTokens, 20);
    }

    void chatTakesPipedMessagesAndCommands() {
        const Scripted scripted;
        const auto plain = CommandLine(scripted.words("chat")).finish("hi\r\n\nthink");
        QCOMPARE(plain.output, "Hello there, café.\nYes\n");
        VERIFY_CONTAINS(plain.errors, "Hm...");
        VERIFY_CONTAINS(plain.errors, "Finished: ");

        const QString quotes(3, '"');
        const QString input =
            QStringList{"hi",         "a\\",         "b",      "/undo",   quotes, "/undo", "",
                        "c" + quotes, "/regenerate", "/clear", "/system", "hi",   "/exit", "unread"}
                .join('\n');
        const auto outcome =
            CommandLine(scripted.words("chat", {"--json", "--system", "be"})).finish(input.toUtf8());
        QCOMPARE(outcome.status, 0);
        std::vector<int64_t> lengths;
        for (const Json& line : linesOf(outcome)) lengths.push_back(line["prompt_tokens"]);
        // A token for each character and for each cue, three for the system prompt, and six for an answer.
        QCOMPARE(lengths, (std::vector<int64_t>{3 + 3, 12 + 4, 12 + 9, 12 + 9, 3}));
    }

    void chatSaysWhatIsWrong() {
        const Scripted scripted;
        const auto refusal = [](const QStringList& words, const QByteArray& input) {
            const auto outcome = CommandLine(words).finish(input);
            return concat(outcome.status, " ", split(trimmed(outcome.errors), '\n').back());
        };
        VERIFY_CONTAINS(refusal(scripted.words("chat"), "/nonsense"),
                        "2 error: '/nonsense' is not a command");
        VERIFY_CONTAINS(refusal(scripted.words("chat", {"--context", "4"}), "abcd"),
                        "2 error: The prompt has 5 tokens");
        std::filesystem::remove(scripted.path / "chat_template.jinja");
        VERIFY_CONTAINS(refusal(scripted.words("chat"), ""), "2 error: The model has no chat template");
    }

    void controlCStopsTheAnswerAndNotTheChat() {
#ifdef _WIN32
        QSKIP("Only a console can send Ctrl+C.");
#else
        const Scripted scripted;
        // A child keeps ignoring the signal if the tests were started so.
        const auto earlier = std::signal(SIGINT, SIG_DFL);
        CommandLine chat(scripted.words("chat", {"--context", "100k"}));
        std::signal(SIGINT, earlier);
        chat.write("sing\n");
        QVERIFY(chat.waitForReadyRead(-1));
        ::kill(static_cast<pid_t>(chat.processId()), SIGINT);
        const auto outcome = chat.finish("hi\n");
        QCOMPARE(outcome.status, 0);
        QVERIFY(outcome.output.ends_with(" la\nHello there, café.\n"));
        VERIFY_CONTAINS(outcome.errors, "Stopped on request.");
#endif
    }

    void theEndpointAnswersInOpenAisForms() {
        const Scripted scripted;
        const Served served(scripted.words("api", {"--context", "100k"}));
        const Json stopped = served.post("chat/completions", saying("hi", {{"stop", "e, c"}})).json();
        COMPARE_JSON(stopped["choices"],
                     parseJson(R"([{"index": 0, "message": {"role": "assistant", "content":
            "Hello ther", "refusal": null}, "logprobs": null, "finish_reason": "stop"}])",
                               ""));
        COMPARE_JSON(stopped["usage"]["total_tokens"], Json(3 + 4));

        const Json text = served.post("completions", {{"prompt", "<sing>"}}).json();
        COMPARE_JSON(text["choices"][0]["text"], Json(join(std::vector<std::string>(16, " la"), "")));
        COMPARE_JSON(text["choices"][0]["finish_reason"], Json("length"));

        const Json tools = parseJson(R"({"tools": [{"type": "function", "function": {"name": "weather"}}],
            "stream": true, "stream_options": {"include_usage": true}})",
                                     "");
        const std::vector<std::string> events = served.post("chat/completions", saying("hi", tools)).events();
        QCOMPARE(events.size(), 7);
        const auto choice = [&](size_t event) { return parseJson(events[event], "")["choices"][0]; };
        COMPARE_JSON(choice(1)["delta"]["content"], Json("Asking"));
        COMPARE_JSON(choice(2)["delta"]["tool_calls"][0]["function"]["arguments"],
                     Json(R"({"city":"Paris"})"));
        COMPARE_JSON(choice(3)["delta"]["tool_calls"][0]["index"], Json(1));
        COMPARE_JSON(choice(4)["finish_reason"], Json("tool_calls"));
        COMPARE_JSON(parseJson(events[5], "")["usage"]["completion_tokens"], Json(11));

        // These are refused with a status, though they ask for a stream.
        const auto tooLong =
            served.post("chat/completions", saying(std::string(200000, 'a'), {{"stream", true}}));
        COMPARE_JSON(tooLong.json()["error"]["code"], Json("context_length_exceeded"));
        QCOMPARE(served.post("chat/completions", saying("refuse", {{"stream", true}})).status, 400);
        QCOMPARE(served.post("completions", {{"prompt", {53}}, {"stream", true}}).status, 400);
    }

    void aClientThatLeavesFreesTheModel() {
        const Scripted scripted;
        Served served(scripted.words("api", {"--context", "100k"}));
        const std::string song = dumpJson(saying("sing", {{"stream", true}}));
        QVERIFY(HttpClient(served.url)
                    .send(HttpClient::request("POST /v1/chat/completions", song))
                    .awaits(" la"));
        QCOMPARE(served.post("chat/completions", saying("hi")).status, 200);
        served.process.kill();
        VERIFY_CONTAINS(served.process.awaitEnd().errors, "A client left");
    }

    void threeTurnsGiveTransformersTokens() {
        const Json expected = readJsonFile(fixture("hub/smollm2.turns.json"));
        const std::string id = expected["model"];
        if (const std::string obstacle = obstacleTo(id); !obstacle.empty()) QSKIP(obstacle.c_str());
        const QStringList flags{QString::fromStdString(id), "--dtype", "float32", "--max-new-tokens",
                                QString::number(expected["max_new_tokens"].get<int>())};
        std::string questions = concat("/system ", expected["system"].get<std::string>(), "\n");
        for (const Json& turn : expected["turns"]) questions += turn["question"].get<std::string>() + "\n";
        const std::vector<Json> answers = linesOf(
            CommandLine(QStringList{"chat", "--json"} + flags).finish(QByteArray::fromStdString(questions)));
        QCOMPARE(answers.size(), 3);

        const Served served(QStringList{"api"} + flags);
        Json messages = Json::array({{{"role", "system"}, {"content", expected["system"]}}});
        size_t held = 0;
        for (size_t index = 0; index < answers.size(); ++index) {
            const Json& turn = expected["turns"][index];
            COMPARE_JSON(answers[index]["token_ids"], turn["token_ids"]);
            COMPARE_JSON(answers[index]["cached_tokens"], Json(held));

            messages.push_back({{"role", "user"}, {"content", turn["question"]}});
            const Json response = served.post("chat/completions", {{"messages", messages}}).json();
            messages.push_back(response["choices"][0]["message"]);
            COMPARE_JSON(messages.back()["content"], turn["answer"]);
            COMPARE_JSON(response["usage"]["prompt_tokens"], turn["prompt_tokens"]);
            COMPARE_JSON(response["usage"]["completion_tokens"], Json(turn["token_ids"].size()));
            COMPARE_JSON(response["usage"]["prompt_tokens_details"]["cached_tokens"], Json(held));
            held = turn["prompt_tokens"].get<size_t>() + turn["token_ids"].size() - 1;
        }
    }
};

LAYERLANE_SUITE(ConversationTest)

}  // namespace layerlane::test

#include "conversation_test.moc"
