#include "core/report/view/turns.h"

#include "core/report/view/cache_card.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// What the window works out about a conversation, its context and its cache.
class TurnsTest : public QObject {
    Q_OBJECT

    using Ending = Exchange::Ending;

    /// All on a GPU that has `spare` bytes more than the plan needs at that context.
    Situation onGpu(int64_t context, int64_t spare, int64_t ram = gibibyte) const {
        Placement pinned = Placement::gpu(0);
        pinned.pinned = true;
        const auto within = [&](int64_t budget) {
            return Situation(outline_, {{"", pinned}}, toyMachine({{gpu_, budget}, {Lane::cpu(), ram}}),
                             {.context = context});
        };
        return within(within(16 * gibibyte).fit.lanes().at(gpu_).total() + spare);
    }

    static std::string fixesOf(const Situation& now) {
        const Problem problem = findProblems(now, now.machine).at(0);
        std::vector<Problem::Fix> fixes = problem.alternatives;
        if (problem.fix) fixes.insert(fixes.begin(), *problem.fix);
        std::vector<std::string> labels;
        for (const Problem::Fix& fix : fixes) {
            if (fix.label.find("cache") != std::string::npos &&
                now.with(fix.plan.value_or(now.plan)).fit.fits())
                labels.push_back(fix.label);
        }
        return join(labels, "; ");
    }

    const Lane gpu_ = Lane::gpu(0);
    const Outline outline_ = toyOutline(kibibyte / 2);

private Q_SLOTS:
    void theModelSeesOnlyTurnsThatWereAnsweredAndAreNotLeftOut() {
        const Conversation conversation{{"Be brief."},
                                        {{.question = "old", .answer = "gone", .isLeftOut = true},
                                         {"a", "A", "hmm"},
                                         {.question = "failed", .ending = Ending::Failed},
                                         {"b", "half an ans"},
                                         {"c"}}};
        QCOMPARE(conversation.messages(), (std::vector<ChatMessage>{{"system", "Be brief."},
                                                                    {"user", "a"},
                                                                    {"assistant", "A", "hmm"},
                                                                    {"user", "b"},
                                                                    {"assistant", "half an ans"},
                                                                    {"user", "c"}}));
    }

    void anAnswerSaysWhyItEndedAndWhatItTook() {
        RunResult result{.sequences = {std::vector<int64_t>(100)},
                         .promptTokens = 60,
                         .prefillSeconds = 0.2,
                         .secondsPerToken = 0.04};
        result.cachedTokens = 45;
        result.stopReason = StopReason::Length;
        QCOMPARE(endingOf(result, 100), Ending::ContextFull);
        QCOMPARE(endingOf(result, 101), Ending::Length);
        result.stopReason = StopReason::StopToken;
        QCOMPARE(endingOf(result, 100), Ending::StopToken);
        QCOMPARE(describeFigures(figuresOf(result)),
                 "40 tokens at 25 a second, after reading 15 in 200 ms (45 cached)");
        QCOMPARE(contextUsed({{.figures = figuresOf(result)}, {"stopped"}}), 100);
    }

    void halfOfTheEarlierTextIsLeftOutAtATime() {
        std::vector<Exchange> turns{
            {"1", "2"}, {"345", "678"}, {"9", "0"}, {"a", "b"}, {"the last question"}};
        QCOMPARE(leaveOutEarlierHalf(turns), 2);
        QVERIFY(turns[1].isLeftOut && !turns[2].isLeftOut);
        QCOMPARE(leaveOutEarlierHalf(turns), 1);
        QCOMPARE(leaveOutEarlierHalf(turns), 1);
        QCOMPARE(leaveOutEarlierHalf(turns), 0);
        QVERIFY(!turns.back().isLeftOut);
    }

    void aLongerContextKeepsWithinTheModelAndTheBudgets() {
        const auto longer = [](const Situation& now, int64_t needed, int64_t limit) {
            return longerContext(now, needed, limit).value_or(Problem::Fix()).context.value_or(0);
        };
        const Situation roomy = onGpu(4096, 4 * gibibyte);
        QCOMPARE(longer(roomy, 4096, 100000), 8192);
        QCOMPARE(longer(roomy, 15000, 100000), 32768);
        QCOMPARE(longer(roomy, 4096, 6000), 6000);
        QCOMPARE(longer(roomy, 6000, 6000), 0);
        QCOMPARE(longer(onGpu(512, 4 * gibibyte), 512, 100000), 4096);
        // The cache takes 12 KiB a token, so 12 MiB are room for at most 1,024 more.
        const int64_t tight = longer(onGpu(4096, 12 * mebibyte), 4096, 100000);
        QVERIFY(tight > 4096 && tight <= 4096 + 1024);
    }

    void aCacheMovesOnlyBetweenItsGpuAndRam() {
        const Situation start = onGpu(1024, gibibyte);
        QCOMPARE(CacheCard::of(start, gpu_).value_or(CacheCard()).bytes, 12 * mebibyte);
        QVERIFY(!CacheCard::of(start, Lane::cpu()));
        QVERIFY(!withCacheMoved(start, gpu_, Lane::disk()) && !withCacheMoved(start, gpu_, Lane::gpu(1)) &&
                !withCacheMoved(start, Lane::cpu(), gpu_));

        const Situation inRam = start.with(withCacheMoved(start, gpu_, Lane::cpu()).value_or(start.plan));
        QVERIFY(!CacheCard::of(inRam, gpu_));
        QCOMPARE(CacheCard::of(inRam, Lane::cpu()).value_or(CacheCard()).bytes, 12 * mebibyte);
        QVERIFY(!withCacheMoved(inRam, Lane::cpu(), Lane::gpu(1)));
        QVERIFY(inRam.with(withCacheMoved(inRam, Lane::cpu(), gpu_).value_or(inRam.plan))
                    .layout.placesAlike(start.layout));
    }

    void aCacheThatDoesNotFitIsOfferedRamOrEightBits() {
        // The cache is 96 MiB, or 48 in 8 bits.
        QCOMPARE(fixesOf(onGpu(8192, -20 * mebibyte)), "Keep the cache in RAM; Store the cache as int8");
        QCOMPARE(fixesOf(onGpu(8192, -70 * mebibyte)), "Keep the cache in RAM");
        QCOMPARE(fixesOf(onGpu(8192, -70 * mebibyte, 70 * mebibyte)), "Keep the cache in RAM as int8");
        QCOMPARE(fixesOf(onGpu(8192, -200 * mebibyte)), "");
    }
};

LAYERLANE_SUITE(TurnsTest)

}  // namespace layerlane::test

#include "turns_test.moc"
