#include "core/inputs/chat/chat_format.h"
#include "tests/support/tokenizer_cases.h"

namespace layerlane::test {

/// Expected values come from tests/reference/make_chat.py.
class ChatTest : public QObject {
    Q_OBJECT

    static std::vector<ChatMessage> conversation(size_t index) {
        const Json all = readJsonFile(fixture("chat/conversations.json"));
        std::vector<ChatMessage> messages;
        for (const Json& message : all.at(index))
            messages.push_back({message.at("role"), message.at("content")});
        return messages;
    }

    static ChatFormat formatOf(const TokenizerFiles& files) {
        const std::optional<ChatFormat> format = ChatFormat::fromFiles(files);
        if (!format) throw std::logic_error("There is no template.");
        return *format;
    }

    static std::string rendered(const std::string& source, const ChatOptions& options = {}) {
        return formatOf(
                   filesInMemory({{"chat_template.jinja", source},
                                  {"tokenizer_config.json", R"({"bos_token": "<s>", "eos_token": "</s>"})"}}))
            .render(conversation(1), options);
    }

    static Json idsOf(const TokenizerFiles& files) {
        const Tokenizer tokenizer = Tokenizer::fromFiles(files);
        const ChatFormat format = formatOf(files);
        return Json::array(
            {format.encode(tokenizer, conversation(0)), format.encode(tokenizer, conversation(1))});
    }

    static std::string repeated(const std::string& text, size_t times) {
        return join(std::vector(times, text), "");
    }

private Q_SLOTS:
    void constructsRenderAsInTransformers_data() {
        QTest::addColumn<std::string>("source");
        QTest::addColumn<std::string>("expected");
        for (const Json& row : readJsonFile(fixture("chat/constructs.json")))
            QTest::newRow(row[0].get<std::string>().c_str())
                << row[1].get<std::string>() << row[2].get<std::string>();
    }

    void constructsRenderAsInTransformers() {
        QFETCH(const std::string, source);
        QFETCH(const std::string, expected);
        QCOMPARE(rendered(source), expected);
    }

    void foldersGiveTransformersIds_data() {
        QTest::addColumn<std::string>("description");
        for (const Json& row : readJsonFile(fixture("chat/folders.json")))
            QTest::newRow(row["name"].get<std::string>().c_str()) << dumpJson(row);
    }

    void foldersGiveTransformersIds() {
        QFETCH(const std::string, description);
        const Json row = parseJson(description, "");
        std::map<std::string, std::string> files = row["files"];
        files["tokenizer.json"] =
            readTextFile(fixture("tokenizers/" + row["vocabulary"].get<std::string>() + ".json"));
        COMPARE_JSON(idsOf(filesInMemory(files)), row["ids"]);
    }

    void smolLm2GivesTransformersIds() {
        Json ids;
        const std::string obstacle = readFromHub("HuggingFaceTB/SmolLM2-135M-Instruct", "",
                                                 [&](const TokenizerFiles& files) { ids = idsOf(files); });
        if (ids.is_null()) QSKIP(obstacle.c_str());
        COMPARE_JSON(ids, readJsonFile(fixture("hub/smollm2.chats.json")));
    }

    void optionsReachTheTemplate() {
        const std::tm time{.tm_min = 5, .tm_hour = 9, .tm_mday = 4, .tm_mon = 6, .tm_year = 124};
        QCOMPARE(rendered("{{ add_generation_prompt }} {{ strftime_now('%d %b %Y, %B %-d %H:%M') }}",
                          {false, time}),
                 "False 04 Jul 2024, July 4 09:05");
        QCOMPARE(rendered("{{ strftime_now('%Y') >= '2025' }}"), "True");
    }

    void aModelMayHaveNoTemplate() {
        QVERIFY(!ChatFormat::fromFolder(fixture("tokenizers/opt_folder")));
        VERIFY_THROWS(InputError, "no template named 'default'",
                      formatOf(filesInMemory({{"tokenizer_config.json", R"({"chat_template": []})"}})));
    }

    void refusesBadMessages() {
        const ChatFormat format = formatOf(filesInMemory({{"chat_template.jinja", "a"}}));
        VERIFY_THROWS(InputError, "at least one message", format.render({}));
        VERIFY_THROWS(InputError, "not valid UTF-8", format.render({{"user", "a\xC3"}}));
    }

    void namesWhatIsWrong_data() {
        QTest::addColumn<std::string>("source");
        const auto row = [](const std::string& source, const char* message) {
            QTest::newRow(message) << source;
        };
        row("{{ raise_exception('Roles must alternate') }}",
            "refuses these messages: \"Roles must alternate\"");
        row("a\n\n{% include 'b' %}",
            "chat_template.jinja: at its line 3, the chat template uses the tag 'include'");
        row("{% if true %}\n{{ 1 | wordwrap }}{% endif %}",
            "line 2, the chat template uses the filter 'wordwrap'");
        row("{{ 1 is escaped }}", "the test 'escaped'");
        row("{{ 'a'.zfill(3) }}", "the method 'zfill'");
        row("{{ 0x1F }}", "the number '0x1F'");
        row("{{ 1e308 * 10 }}", "a number that is not finite");
        row("{{ 'a' * 1.5 }}", "has a fraction where it needs a whole number");
        row("{{ '{:x}'.format(1) }}", "the format 'x'");
        row("{{ '{} {}'.format(1) }}", "too few values");
        row("{{ '%s' % (1, 2) }}", "too many values");
        row("{{ '{:99999999999}'.format(1) }}", "makes text or a list of more than 8.00 MiB");
        row("{{ strftime_now('%s') }}", "the time format '%s'");
        row("{{ lipsum() }}", "'lipsum', which is undefined");
        row("{{ 'a' + 1 }}", "has a number where it needs text");
        row("{{ 1 % 0 }}", "divides by zero");
        row("{% for a in b %}", "ends where it needs 'endfor'");
        row("{% break %}", "'break' out of place");
        row("{{ 'a }}", "a string that never ends");
        row("{{ 9999999999 * 9999999999 }}", "numbers beyond");
        row("{{ " + repeated("(", 5000) + " }}", "nests more than 48");
        row("{% set n = namespace(a=1) %}{% for i in range(99) %}{% set n.a = [n.a] %}{% endfor %}",
            "48 levels");
        row("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nests more than 200");
        row("{% for i in range(9999) %}" + repeated("{% if 1 %}{% endif %}", 99) + "{% endfor %}",
            "2000000 steps");
        row("{{ 'a' * 99999999999 }}", "more than 8.00 MiB");
        row("{% for i in range(99) %}{{ 'a' * 99999 }}{% endfor %}", "text or a list of more than");
        row("{% set t = 'a' * 999999 %}{% for i in range(999) %}{{ 'b' in t }}{% endfor %}",
            "more than 256 MiB");
        row(repeated("a", 300000), "is longer than 256 KiB");
    }

    void namesWhatIsWrong() {
        QFETCH(const std::string, source);
        VERIFY_THROWS(InputError, QTest::currentDataTag(), rendered(source));
    }

    void aLongSumNeedsNoDeepStack() { QCOMPARE(rendered("{{ 0" + repeated("+1", 50000) + " }}"), "50000"); }
};

LAYERLANE_SUITE(ChatTest)

}  // namespace layerlane::test

#include "chat_test.moc"
