#include <QSemaphore>

#include "core/api/api_server.h"
#include "core/base/strings.h"
#include "tests/support/http_client.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// The endpoint's HTTP and JSON. Each test takes the model's part itself.
class ApiTest : public QObject {
    Q_OBJECT

    using Headers = std::map<std::string, std::string>;

    static std::unique_ptr<ApiServer> startServer(EndpointSettings settings = {}) {
        settings.port = 0;
        settings.key = testKey;
        settings.modelName = "owner/model";
        auto server = std::make_unique<ApiServer>(settings);
        server->start(99);
        return server;
    }

    static HttpClient::Response responseTo(const ApiServer& server, const std::string& request) {
        return HttpClient(server.url()).send(request).receive();
    }

    static std::string textRequest(const std::string& prompt, bool streams = false,
                                   const Headers& headers = {}) {
        return HttpClient::request("POST /v1/completions",
                                   dumpJson({{"prompt", prompt}, {"stream", streams}}), headers);
    }

    /// Answers the next request with its own prompt.
    static void echoNext(ApiServer& server) {
        const std::unique_ptr<Completion> completion = server.next({});
        const Reply reply{
            {"assistant", std::get<std::string>(completion->request().turn.plainPrompt.value_or(""))}};
        if (const ReplyParts stream = completion->begin(); stream.content)
            stream.content(reply.message.content);
        completion->finish(reply);
    }

    static std::string textOf(const HttpClient::Response& response) {
        return response.json().at("choices").at(0).at("text");
    }

    /// The server has one thread, so once it has answered this, it has read what others sent before.
    static void catchUp(const ApiServer& server) {
        for (int round = 0; round < 2; ++round) responseTo(server, HttpClient::request("GET /v1/models"));
    }

private Q_SLOTS:
    void aFieldThatIsWrongOrNotSupportedIsNamed_data() {
        QTest::addColumn<std::string>("key");
        QTest::addColumn<std::string>("value");
        const auto row = [](const std::string& key, const std::string& value, const char* message) {
            QTest::newRow(message) << key << value;
        };
        row("n", "2", "'n' as 2 is not supported");
        row("logprobs", "true", "'logprobs' as true is not supported");
        row("response_format", R"({"type": "json_object"})", "'response_format' as {");
        row("prediction", "{}", "'prediction' is not supported");
        row("prompt", R"("a")", "'prompt' is not supported");
        row("tool_choice", R"("required")", "'tool_choice' as ");
        row("reasoning_effort", R"("utmost")", "'reasoning_effort' as ");
        row("tools", R"([{"type": "web_search"}])", "web_search");
        row("tools", R"([{"function": {"name": "f", "strict": true}}])", "'strict' as true");
        row("tools", R"([{"type": "function"}])", "'tools[0].function.name' is missing");
        row("messages", R"([{"role": "user", "content": [{"type": "image_url"}]}])", "image_url");
        row("messages", R"([{"role": "user", "content": [{"type": "input_audio"}]}])",
            "sounds or files here yet");
        row("messages", R"([{"role": "king", "content": ""}])", "'messages[0].role' is ");
        row("messages", R"([{"role": "user"}])", "'messages[0].content' is missing");
        row("messages", R"([{"role": "tool", "content": ""}])", "'messages[0].tool_call_id' is missing");
        row("messages", "[]", "one or more messages");
        row("messages", "null", "has no 'messages'");
        row("temperature", "2.5", "from 0 to 2");
        row("top_p", "NaN", "'top_p' is NaN");
        row("max_tokens", "0", "'max_tokens' is 0");
        row("stream", "1", "true or false");
        row("logit_bias", R"({"word": 1})", "is not a token id");
        row("stop", dumpJson(std::vector<std::string>(17, "a")), "at most 16");
        row("stop", dumpJson(std::string(1001, 'a')), "at most 1000 bytes");
    }

    void aFieldThatIsWrongOrNotSupportedIsNamed() {
        QFETCH(const std::string, key);
        QFETCH(const std::string, value);
        Json body = parseJson(R"({"messages": [{"role": "user", "content": "a"}]})", "");
        body[key] = parseJson(value, "");
        const auto response =
            responseTo(*startServer(), HttpClient::request("POST /v1/chat/completions", dumpJson(body)));
        QCOMPARE(response.status, 400);
        const Json error = response.json().at("error");
        VERIFY_CONTAINS(error["message"].get<std::string>(), QTest::currentDataTag());
        COMPARE_JSON(error["param"], Json(key));
        COMPARE_JSON(error["type"], Json("invalid_request_error"));
    }

    void whatAsksForNothingIsAccepted() {
        const CompletionRequest request = CompletionRequest::parse(CompletionRequest::Kind::Chat, R"({
            "model": "any", "n": 1, "logprobs": false, "user": "me", "audio": null, "response_format": {"type": "text"},
            "tools": [{"function": {"name": "f"}}], "tool_choice": "none", "seed": -1, "top_k": -1, "stop": "x",
            "messages": [{"role": "developer", "content": [{"type": "text", "text": "a"}]},
                         {"role": "assistant", "content": null, "refusal": null, "annotations": []}]})");
        QCOMPARE(request.turn.messages, (std::vector<ChatMessage>{{"system", "a"}, {"assistant", ""}}));
        QVERIFY(request.turn.tools.is_null());
        QVERIFY(request.sampling.seed >= 0 && request.sampling.topK == 0 && !request.turn.maxNewTokens);
        QCOMPARE(request.turn.stopStrings, std::vector<std::string>{"x"});
    }

    void everyRequestNeedsTheKeyAndOurOwnHostAndOrigin() {
        const auto server = startServer({.hosts = {"box.lan"}, .origins = {"http://localhost:3000/"}});
        for (const auto& [headers, status] :
             std::vector<std::pair<Headers, int>>{{{{"Authorization", ""}}, 401},
                                                  {{{"Authorization", "Bearer " + testKey + "x"}}, 401},
                                                  {{{"Authorization", "Bearer key-of-the-testz"}}, 401},
                                                  {{{"Authorization", "bearer " + testKey}}, 200},
                                                  {{{"Host", "127.0.0.1:9"}}, 200},
                                                  {{{"Host", "[::1]:9"}}, 200},
                                                  {{{"Host", "Box.lan"}}, 200},
                                                  {{{"Host", ""}}, 403},
                                                  {{{"Host", "foreign.example"}}, 403},
                                                  {{{"Host", "localhost.foreign.example"}}, 403},
                                                  {{{"Host", "127.0.0.1.foreign.example:80"}}, 403},
                                                  {{{"Host", "192.0.2.1"}}, 403},
                                                  {{{"host", "foreign.example"}}, 403},
                                                  {{{"Origin", "http://localhost:1"}}, 200},
                                                  {{{"Origin", "http://localhost:3000"}}, 200},
                                                  {{{"Origin", "http://localhost:3001"}}, 403},
                                                  {{{"Origin", "https://foreign.example"}}, 403},
                                                  {{{"Origin", "null"}}, 403}}) {
            const auto response = responseTo(*server, HttpClient::request("GET /v1/models", "", headers));
            QVERIFY2(response.status == status, (headers.begin()->second + ": " + response.body).c_str());
            const bool isAllowedPage = headers.begin()->second == "http://localhost:3000";
            QCOMPARE(response.head.find("access-control-allow-origin") != std::string::npos, isAllowedPage);
        }
        const auto asking = [&](const std::string& origin) {
            return responseTo(*server,
                              HttpClient::request("OPTIONS /v1/completions", "",
                                                  {{"Origin", origin},
                                                   {"Authorization", ""},
                                                   {"Access-Control-Request-Headers", "authorization"}}));
        };
        VERIFY_CONTAINS(asking("http://localhost:3000").head, "access-control-allow-headers: authorization");
        QCOMPARE(asking("https://foreign.example").status, 403);
    }

    void beyondLoopbackAnyAddressIsOursButNoOtherName() {
        const Access access({.isOnLoopback = false});
        QVERIFY_THROWS_NO_EXCEPTION(access.checkSource({.headers = {{"host", "192.0.2.1:8080"}}}));
        VERIFY_THROWS(ApiError, "--allow-host",
                      access.checkSource({.headers = {{"host", "foreign.example"}}}));
        QVERIFY(access.key().size() >= 40 && access.key() != Access({}).key());
    }

    void badSettingsAreRefused() {
        const auto server = startServer();
        const int port = std::stoi(server->url().substr(server->url().rfind(':') + 1));
        VERIFY_THROWS(InputError, "Choose another port", ApiServer({.port = port}));
        VERIFY_THROWS(InputError, "is not an IP address", ApiServer({.address = "box", .port = 0}));
        VERIFY_THROWS(InputError, "one word", ApiServer({.port = 0, .key = "a b"}));
        VERIFY_THROWS(InputError, "is not an origin", ApiServer({.port = 0, .origins = {"*"}}));
    }

    void pathsAndMethods() {
        const auto server = startServer();
        HttpClient client(server->url());
        const auto get = [&](const std::string& line) {
            return client.send(HttpClient::request(line)).receive();
        };
        COMPARE_JSON(get("GET /v1/models?a=1").json()["data"][0]["id"], Json("owner/model"));
        COMPARE_JSON(get("GET /v1/models/owner%2Fmodel").json()["max_model_len"], Json(99));
        COMPARE_JSON(get("GET /v1/models/other").json()["error"]["code"], Json("model_not_found"));
        QCOMPARE(get("POST /v1/embeddings").status, 404);
        QCOMPARE(get("GET /v1/completions").status, 405);
        COMPARE_JSON(get("POST /v1/completions").json()["error"]["code"], Json("invalid_json"));
    }

    void whatIsPastALimitIsRefusedUnread() {
        const auto server = startServer({.limits = {.bodyBytes = 1000}});
        const std::string post = "POST /v1/completions";
        const Headers chunked{{"Transfer-Encoding", "chunked"}, {"Content-Length", ""}};
        const std::string chunk = "258\r\n" + std::string(600, ' ') + "\r\n";
        for (const auto& [request, status] : std::vector<std::pair<std::string, int>>{
                 {HttpClient::request(post, "", {{"Content-Length", "1001"}}), 413},
                 {HttpClient::request(post, std::string(2000000, ' ')), 413},
                 {HttpClient::request(post, chunk + chunk, chunked), 413},
                 {HttpClient::request(post, "1;" + std::string(100000, 'a'), chunked), 400},
                 {HttpClient::request(post, "", {{"Content-Length", "1001"}, {"Authorization", ""}}), 401},
                 {HttpClient::request(post, "", {{"Content-Length", "-1"}}), 400},
                 {"GET / HTTP/1.1\r\nLong: " + std::string(100000, 'a'), 431},
                 {"GET / HTTP/1.1\r\n" + join(std::vector<std::string>(20000, "A: b"), "\r\n"), 431},
                 {"not HTTP at all\r\n\r\n", 400}}) {
            const auto response = responseTo(*server, request);
            QVERIFY2(response.status == status, (request.substr(0, 200) + response.body).c_str());
            QVERIFY(response.json().contains("error"));
        }
        const std::string values = "[" + join(std::vector<std::string>(400000, "1"), ",") + "]";
        QCOMPARE(responseTo(*startServer(), HttpClient::request(post, values)).status, 413);
    }

    void aClientThatStallsIsDropped() {
        const auto server = startServer({.limits = {.patience = std::chrono::milliseconds(50)}});
        const std::string request = textRequest("a");
        for (const size_t sent : {size_t{0}, size_t{20}, request.size() - 1})
            QCOMPARE(responseTo(*server, request.substr(0, sent)).status, 0);
    }

    void bodiesMayComeInChunksAfterAskingOrAheadOfTheirTurn() {
        const auto server = startServer();
        HttpClient client(server->url());
        client.send(HttpClient::request(
            "POST /v1/completions", "",
            {{"Transfer-Encoding", "chunked"}, {"Content-Length", ""}, {"Expect", "100-continue"}}));
        QCOMPARE(client.receive().status, 100);
        client.send(concat("a\r\n", R"({"prompt":)", "\r\n4\r\n", R"("a"})", "\r\n0\r\n\r\n",
                           textRequest("b", true)));
        catchUp(*server);
        client.send(textRequest("c"));
        for (int request = 0; request < 3; ++request) echoNext(*server);
        QCOMPARE(textOf(client.receive()), "a");
        QCOMPARE(client.receive().events().back(), "[DONE]");
        QCOMPARE(textOf(client.receive()), "c");
    }

    void aStreamToAnOldClientEndsByClosing() {
        const auto server = startServer();
        std::string request = textRequest("a", true);
        request.replace(request.find("1.1"), 3, "1.0");
        HttpClient client(server->url());
        client.send(request);
        echoNext(*server);
        const auto response = client.receive();
        QVERIFY(response.body.starts_with("data: {") && response.body.ends_with("data: [DONE]\n\n"));
    }

    void requestsQueueInOrderAndThoseWhoLeaveMakeRoom() {
        auto server = startServer({.mostWaiting = 3});
        std::vector<std::unique_ptr<HttpClient>> clients;
        const auto add = [&](const std::string& prompt) {
            clients.emplace_back(std::make_unique<HttpClient>(server->url()))->send(textRequest(prompt));
            catchUp(*server);
        };
        for (const char* prompt : {"a", "b", "c"}) add(prompt);
        const auto refusal = responseTo(*server, textRequest("d"));
        QCOMPARE(refusal.status, 429);
        VERIFY_CONTAINS(refusal.head, "retry-after");
        clients[1].reset();
        catchUp(*server);
        add("e");
        echoNext(*server);
        echoNext(*server);
        QCOMPARE(textOf(clients[0]->receive()), "a");
        QCOMPARE(textOf(clients[2]->receive()), "c");
        server.reset();
        QCOMPARE(clients[3]->receive().status, 503);
    }

    void aLargeRequestWaitsOnlyIfThereIsMemoryForIt() {
        const auto server = startServer({.mostWaitingBytes = 400'000});
        HttpClient first(server->url());
        first.send(textRequest(std::string(150'000, 'a')));
        for (int round = 0; round < 50; ++round) catchUp(*server);
        QCOMPARE(responseTo(*server, textRequest(std::string(300'000, 'b'))).status, 429);
        echoNext(*server);
        QCOMPARE(textOf(first.receive()).size(), 150'000);
    }

    void aClientThatLeavesStopsItsWorkThoughNothingIsWritten() {
        const auto server = startServer();
        for (const bool streams : {false, true}) {
            auto client = std::make_unique<HttpClient>(server->url());
            client->send(textRequest("a", streams));
            const std::unique_ptr<Completion> completion = server->next({});
            completion->begin();
            QSemaphore left;
            const std::stop_callback notice(completion->clientLeft(), [&] { left.release(); });
            catchUp(*server);
            QCOMPARE(left.available(), 0);
            client.reset();
            QVERIFY(left.tryAcquire(1, 60000));
        }
    }

    void aSilentStreamIsKeptAliveAndCanStillFail() {
        const auto server = startServer({.limits = {.silence = std::chrono::milliseconds(5)}});
        HttpClient client(server->url());
        client.send(textRequest("a", true));
        const std::unique_ptr<Completion> completion = server->next({});
        completion->begin();
        QVERIFY(client.awaits(": working"));
        completion->fail({500, "No memory."});
        QCOMPARE(client.receive().events(),
                 std::vector<std::string>{
                     R"({"error":{"message":"No memory.","type":"server_error","param":null,"code":null}})"});
    }

    void connectionsHaveALimit() {
        const auto server = startServer({.limits = {.connections = 1}});
        HttpClient first(server->url());
        QCOMPARE(first.send(HttpClient::request("GET /v1/models")).receive().status, 200);
        QCOMPARE(responseTo(*server, HttpClient::request("GET /v1/models")).status, 503);
    }
};

LAYERLANE_SUITE(ApiTest)

}  // namespace layerlane::test

#include "api_test.moc"
