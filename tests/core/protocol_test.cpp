#include <cmath>

#include "core/protocol/messages.h"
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

    void anOutlineArrivesWhole() {
        const Outline outline = roundTrip(protocol::Opened{{.outline = toyOutline()}}).model.outline;
        QCOMPARE(outline[rootModule].bytes, 410 * mebibyte);
        QCOMPARE(outline[4].demands.cacheBytesPerToken, kibibyte);
        QCOMPARE(outline.layers().size(), 14);
        QCOMPARE(outline.tiedGroups(), toyOutline().tiedGroups());
        QCOMPARE(outline[outline.size() - 3].tensors.at(0).name, "layers.11.mlp.weight");
    }

    void notANumberAndBadBytesBreakNothing() {
        const ModuleSample sample =
            roundTrip(protocol::Samples{{{3, 1, 0.5, {std::nan(""), HUGE_VAL, 2}, {4, 5, 6}}}}).samples.at(0);
        QVERIFY(std::isnan(sample.times.compute));
        QCOMPARE(sample.times.disk, 2.0);
        QCOMPARE(sample.memory.total(), 15);
        RunProfile profile(4);
        profile.add(sample);
        QVERIFY(profile.isEmpty());

        QCOMPARE(roundTrip(protocol::Text{"a\xFF\nNaN"}).text, "a\xEF\xBF\xBD\nNaN");
        QVERIFY(std::isinf(
            roundTrip(protocol::Verified{{Verdict::Kind::Different, HUGE_VAL}}).verdict.difference));
        QCOMPARE(roundTrip(protocol::Finished{{.sequences = {{1}}, .prefillSeconds = std::nan("")}})
                     .result.sequences.size(),
                 1);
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
