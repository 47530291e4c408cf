#include <numeric>
#include <random>

#include "core/base/platform/thread_allowance.h"
#include "core/base/recency_gain.h"
#include "core/generation/drafting/guesser.h"
#include "core/report/profile/detail_pace.h"
#include "core/report/view/problems.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// What adapts to how a run is going: the guesses, the threads, and what is said about it afterwards.
class PacingTest : public QObject {
    Q_OBJECT

    /// A pass takes a second for its first token, and `further` for each other.
    static DraftCosts costsOf(DraftSource source, double further) {
        DraftCosts costs;
        costs.source = source;
        for (size_t tokens = 1; tokens < costs.passSeconds.size(); ++tokens)
            costs.passSeconds[tokens] = 1 + further * static_cast<double>(tokens - 1);
        costs.guessSeconds = 0.03;
        costs.agreement = 0.75;
        costs.areCorrected = false;
        return costs;
    }

    /// Counts upwards, with a draft that is right or wrong. Gives the number of guesses in each pass.
    static std::vector<int> guessesWhileCounting(const DraftCosts& costs, bool isRight) {
        Guesser guesser(costs);
        std::vector<int64_t> text{0};
        std::vector<int> guesses;
        const Guesser::DraftStep draft = [&](int64_t token) {
            return std::vector<Guesser::Suggestion>{{isRight ? token + 1 : -1, 0.6}};
        };
        while (guesses.size() < 100) {
            const TokenTree tree = guesser.guess(text, 15, draft);
            guesser.notePass(costs.passSeconds.at(tree.size()));
            guesses.push_back(tree.size() - 1);
            for (std::optional<int> node = 0; node; node = tree.childOf(*node, text.back()))
                text.push_back(text.back() + 1);
        }
        return guesses;
    }

    struct Reviewed {
        Outline outline = toyOutline();
        Machine machine = toyMachine({{Lane::cpu(), 200 * mebibyte}});
        Situation now{outline, {{"", Placement::disk()}}, machine, {}};
        RunResult result;

        std::string problemsAfter(const ModuleTimes& token, Problem::Kind kind) {
            RunProfile profile(outline.size());
            profile.add({.module = rootModule, .step = 1, .times = token});
            result.secondsPerToken = token.total();
            result.diskBytesPerToken = now.prediction.token.diskBytes;
            Prediction prediction = now.prediction;
            prediction.basis = Rates::Source::Measured;
            std::string texts;
            for (const Problem& problem :
                 findProblems(now, machine, {}, RunReview(result, profile, prediction)))
                texts += problem.kind == kind ? problem.text : "";
            return texts;
        }
    };

private Q_SLOTS:
    void detailedPassesAddAtMostAHundredth() {
        // How many of 4,096 passes are detailed, if each such one takes so many times as long.
        const auto detailedOf = [](double slowness) {
            DetailPace pace;
            int detailed = 0;
            for (int pass = 0; pass < 4096; ++pass) {
                detailed += pace.wantsDetail() ? 1 : 0;
                pace.note(pace.wantsDetail() ? slowness : 1);
            }
            return detailed;
        };
        QCOMPARE(detailedOf(1), 4096 / 8);
        // An excess of 2.545 needs 255 quick passes.
        QCOMPARE(detailedOf(3.545), 4096 / 256);
        QCOMPARE(detailedOf(1000), 4096 / 512);
    }

    void theTextSuggestsWhatFollowedItsLongestMatch() {
        const std::vector<int64_t> text{1, 2, 3, 4, 9, 3, 5, 2, 3};
        const Recurrence found = Recurrence::in(text);
        QCOMPARE(found.matched, 2);
        QCOMPARE(text[found.next], 4);
        QCOMPARE(Recurrence::in(std::span(text).first(5)).matched, 0);
    }

    void guessesGrowWhileTheyAreRightAndStopWhereTheyDoNotPay() {
        const DraftCosts cheap = costsOf(DraftSource::Draft, 0.02);
        const std::vector<int> right = guessesWhileCounting(cheap, true);
        QVERIFY(right.front() > 0 && right.back() > right.front());
        const std::vector<int> wrong = guessesWhileCounting(cheap, false);
        QVERIFY(wrong.front() > 0);
        QCOMPARE_LE(std::accumulate(wrong.end() - 20, wrong.end(), 0), 20);
        QCOMPARE(wrong.back(), 0);
        QCOMPARE(std::ranges::max(guessesWhileCounting(costsOf(DraftSource::Draft, 1), true)), 0);
    }

    void theGuessesBranchOnlyWhereCheckingIsCheap() {
        const auto branchesAt = [](double further) {
            const std::vector<int64_t> text{0};
            const TokenTree tree =
                Guesser(costsOf(DraftSource::Draft, further)).guess(text, 15, [](int64_t token) {
                    return std::vector<Guesser::Suggestion>{{token + 1, 0.6}, {token + 100, 0.3}};
                });
            return tree.childOf(0, 1).has_value() + tree.childOf(0, 100).has_value();
        };
        QCOMPARE(branchesAt(0.001), 2);
        QCOMPARE(branchesAt(0.45), 1);
    }

    void thePaceLearnsWhatFurtherTokensCost() {
        DraftCosts costs = costsOf(DraftSource::Text, 0.05);
        costs.areCorrected = true;
        DraftPace pace(costs);
        for (size_t pass = 0; pass < 200; ++pass)
            pace.notePass(1 + pass % 8, 2 + 0.2 * static_cast<double>(pass % 8));
        QCOMPARE_LE(std::abs(pace.passSeconds(1) / 2 - 1), 0.1);
        QCOMPARE_LE(std::abs(pace.passSeconds(8) / 3.4 - 1), 0.1);
    }

    void threadsMakeWayForBusyProgramsAndComeBack() {
        ThreadAllowance allowance;
        ProcessorUse use;
        use.processors = 8;
        const auto after = [&](double load) {
            for (int reading = 0; reading < 10; ++reading) {
                use.othersSeconds += 0.2 * load;
                allowance.update(use, 0.2);
            }
            return allowance.threadsOutOf(8);
        };
        QCOMPARE(after(0.1), 8);
        QCOMPARE(after(3), 5);
        QCOMPARE(after(20), 1);
        QCOMPARE(after(0), 8);
    }

    void recencyIsFoundToPayOnlyWhereChoicesRecur() {
        std::mt19937 random(2);
        RecencyGain gain(16, 64);
        const auto paysAfterChoosingAmong = [&](unsigned items) {
            for (int call = 0; call < 500; ++call) gain.note({static_cast<int>(random() % items)});
            return gain.missesLessThan(0.8);
        };
        QVERIFY(gain.missesLessThan(0.8));
        QVERIFY(!paysAfterChoosingAmong(64));
        QVERIFY(paysAfterChoosingAmong(24));
        QVERIFY(!paysAfterChoosingAmong(64));
    }

    void theDiskIsBlamedOnlyIfTheRunWaitedForIt() {
        Reviewed run;
        QCOMPARE(run.now.prediction.token.limit.kind, PredictedPass::Limit::Kind::Reading);
        QCOMPARE(run.problemsAfter({.compute = 0.659, .disk = 0.1}, Problem::Kind::DiskBound), "");
        VERIFY_CONTAINS(run.problemsAfter({.compute = 0.1, .disk = 0.659}, Problem::Kind::DiskBound),
                        "for 659 ms of 759 ms");
    }

    void aRunThatIsFarFromItsPredictionIsExplained() {
        Reviewed run;
        const ModuleTimes predicted = run.now.prediction.token.modules[rootModule];
        const auto explained = [&](double compute, double disk) {
            return run.problemsAfter({.compute = predicted.compute + compute, .disk = predicted.disk + disk},
                                     Problem::Kind::OffPrediction);
        };
        QCOMPARE(explained(0.1 * predicted.total(), 0), "");
        VERIFY_CONTAINS(explained(predicted.total(), 0), "was predicted. Computing took");
        VERIFY_CONTAINS(explained(0, predicted.total()), "Waiting for the disk took");
        run.result.threads = 1;
        run.result.mostThreads = 4;
        VERIFY_CONTAINS(explained(predicted.total(), 0), "Other programs left it 1 of 4 threads");
        run.result.swappedBytes = gibibyte;
        VERIFY_CONTAINS(explained(predicted.total(), 0), "1.00 GiB of its memory was swapped out");
    }
};

LAYERLANE_SUITE(PacingTest)

}  // namespace layerlane::test

#include "pacing_test.moc"
