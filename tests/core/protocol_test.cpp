#include <cmath>

#include "core/base/platform/file.h"
#include "core/base/platform/temporary_folder.h"
#include "core/report/protocol/messages.h"
#include "core/report/protocol/ssh.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class ProtocolTest : public QObject {
    Q_OBJECT

    template <typename Body>
    static Body roundTrip(const Body& body, const std::string& strayPrefix = "") {
        const std::string line = protocol::encode(protocol::Event{1, body});
        if (line.find('\n') != line.size() - 1) throw Error("An event must be one line.");
        return std::get<Body>(protocol::decodeEvent(strayPrefix + line).value_or(protocol::Event()).body);
    }

private Q_SLOTS:
    void aJobArrivesWhole() {
        const protocol::Job job{ModelReference::parse("owner/name"),
                                {{{Lane::gpu(1), 5}}, {7}},
                                {{"", Placement::disk(Lane::gpu(1))}},
                                {"two\nlines", {}, 3, 2, 9}};
        const protocol::Request request =
            protocol::decodeRequest(protocol::encode(protocol::Request{4, protocol::Run{job}}));
        const auto& run = std::get<protocol::Run>(request.body);
        QCOMPARE(request.id, 4);
        QVERIFY(run.model == job.model && run.machine == job.machine && run.plan == job.plan &&
                run.workload == job.workload);
    }

    void aTurnAndItsAnswerArriveWhole() {
        const protocol::Ask asked{{.workload = {.context = 99}},
                                  {{"system", "Be\nbrief"}, {"assistant", "Yes", "Hmm"}, {"user", ""}},
                                  Sampling{0.5, 4, 0.25, 6, 0.125},
                                  7};
        const auto ask = std::get<protocol::Ask>(
            protocol::decodeRequest(protocol::encode(protocol::Request{1, asked})).body);
        QVERIFY(ask.workload.context == 99 && ask.messages == asked.messages &&
                ask.sampling == asked.sampling && ask.maxNewTokens == 7);
        QCOMPARE(roundTrip(protocol::Routed{Routing({{4, 2}}, {{1, 0}})}).routing.misses(),
                 (Routing::Counts{{1, 0}}));
        QCOMPARE(roundTrip(protocol::Said{.reasoning = "so"}).reasoning, "so");
        QCOMPARE(roundTrip(protocol::Answered{asked.messages[1]}).message, asked.messages[1]);
        QCOMPARE(roundTrip(protocol::Failed{.promptTokens = 600}).promptTokens, 600);
        QVERIFY((protocol::Event{1, protocol::Answered()}).endsRequest() &&
                !(protocol::Event{1, protocol::Served()}).endsRequest());
        VERIFY_THROWS(InputError, "at least one message",
                      protocol::decodeRequest(protocol::encode(protocol::Request{1, protocol::Ask()})));
        VERIFY_THROWS(
            InputError, "'port'",
            protocol::decodeRequest(protocol::encode(protocol::Request{1, protocol::Serve{{}, 65536}})));
    }

    void anOutlineArrivesWhole() {
        const Outline outline = roundTrip(protocol::Opened{{.outline = toyOutline()}}).model.outline;
        QCOMPARE(outline[rootModule].bytes, 410 * mebibyte);
        QCOMPARE(outline[4].demands.cacheBytesPerToken, kibibyte);
        QCOMPARE(outline.layers().size(), 14);
        QCOMPARE(outline.tiedGroups(), toyOutline().tiedGroups());
        QCOMPARE(outline[outline.size() - 3].tensors.at(0).name, "layers.11.mlp.weight");
    }

    void notANumberAndBadBytesBreakNothing() {
        const CallRecord record =
            roundTrip(protocol::CallRecords{{{3, 1, 0.5, {std::nan(""), HUGE_VAL, 2}, {4, 5, 6}}}})
                .records.at(0);
        QVERIFY(std::isnan(record.times.compute));
        QCOMPARE(record.times.disk, 2.0);
        QCOMPARE(record.memory.total(), 15);
        RunProfile profile(4);
        profile.add(record);
        QVERIFY(profile.isEmpty());

        QCOMPARE(roundTrip(protocol::Text{"a\xFF\nNaN"}).text, "a\xEF\xBF\xBD\nNaN");
        QVERIFY(std::isinf(
            roundTrip(protocol::Verified{{Verdict::Kind::Different, HUGE_VAL}}).verdict.difference));
        QCOMPARE(roundTrip(protocol::Finished{{.sequences = {{1}}, .prefillSeconds = std::nan("")}})
                     .result.sequences.size(),
                 1);
    }

    void aHostIsNeverAnOptionOrShellCode() {
        const auto ending = [](const std::string& host, ptrdiff_t count) {
            const std::vector<std::string> words = protocol::RemoteEngine{host}.sshArguments();
            return std::vector(words.end() - count, words.end());
        };
        using Words = std::vector<std::string>;
        QCOMPARE(ending("gpu-1.lab", 3), (Words{"--", "gpu-1.lab", "layerlane-cli serve"}));
        QCOMPARE(ending("a@b.org@box:2222", 5),
                 (Words{"-p", "2222", "--", "a@b.org@box", "layerlane-cli serve"}));
        QCOMPARE(ending("[fd00::1]:22", 5), (Words{"-p", "22", "--", "fd00::1", "layerlane-cli serve"}));
        QCOMPARE(ending("fd00::1", 3), (Words{"--", "fd00::1", "layerlane-cli serve"}));
        for (const char* host :
             {"", "-oProxyCommand=x", "-l@box", "me@-box", "@box", "box;x", "$(x)", "`x`@box", "a b", "box\n",
              "box:", "box:0", "box:65536", "box:x", ":22", "%h"})
            VERIFY_THROWS(InputError, "is not a host", protocol::RemoteEngine{host}.sshArguments());
        QCOMPARE(protocol::RemoteEngine{"me@box:2222"}.forwardingCommand(8080),
                 "ssh -N -L 8080:127.0.0.1:8080 -p 2222 me@box");
        VERIFY_THROWS(InputError, "on one line", protocol::RemoteEngine{"box", "a\nb"}.sshArguments());
    }

    void aLostConnectionIsKnownByEitherSystemsStatus() {
        for (const int status : {255, -1})
            VERIFY_CONTAINS(protocol::RemoteEngine{"box"}.explainExit(status, true), "to box was lost");
    }

    void anAddressNamesAHostAndItsPath() {
        const auto address =
            protocol::RemoteAddress::parse("ssh://me@box:22/a b/%20").value_or(protocol::RemoteAddress());
        QCOMPARE(address.host, "me@box:22");
        QCOMPARE(address.path, "/a b/%20");
        QVERIFY(!protocol::RemoteAddress::parse("owner/name"));
        VERIFY_THROWS(InputError, "names no model", protocol::RemoteAddress::parse("ssh://box"));
    }

    void aFolderIsListedFoldersFirst() {
        const TemporaryFolder folder;
        createFolder(folder.path() / "z");
        writeTextFile(folder.path() / "B", "12");
        writeTextFile(folder.path() / "a", "123");
        const auto listing =
            roundTrip(protocol::Listed{protocol::FolderListing::of(utf8(folder.path() / "a"))}).listing;
        std::string seen;
        for (const auto& [name, isFolder, bytes] : listing.entries)
            seen += concat(name, isFolder ? "/" : ":", bytes, " ");
        QCOMPARE(seen, "z/0 a:3 B:2 ");
        QCOMPARE(listing.file, "a");
        QVERIFY(std::filesystem::equivalent(pathFromUtf8(listing.folder), folder.path()));
        VERIFY_CONTAINS(protocol::FolderListing::of(utf8(folder.path() / "absent")).problem, "Cannot read");
    }

    void strayOutputIsPassedOver() {
        QVERIFY(!protocol::decodeEvent("Welcome to {this} machine"));
        QVERIFY(!protocol::decodeEvent(R"({"protocol":1,"type":"from the future","id":1})"));
        QCOMPARE(roundTrip(protocol::Text{"kept"}, "MKL says: ").text, "kept");
    }

    void anotherVersionIsRefused() {
        VERIFY_THROWS(InputError, "protocol version 2",
                      protocol::decodeEvent(R"({"protocol":2,"type":"stopped","id":1})"));
        VERIFY_THROWS(InputError, "protocol version 2",
                      protocol::decodeRequest(R"({"protocol":2,"type":"stop"})"));
    }
};

LAYERLANE_SUITE(ProtocolTest)

}  // namespace layerlane::test

#include "protocol_test.moc"
