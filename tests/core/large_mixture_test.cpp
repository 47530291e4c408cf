#include <random>

#include "core/plan/cards.h"
#include "core/plan/cost/fit.h"
#include "core/plan/cost/prediction.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// Like experts are counted once for a whole row of them, which must come to what counting each does.
class LargeMixtureTest : public QObject {
    Q_OBJECT

    static constexpr int expertCount = 60;

    /// Unless they `areAlike`, neighbours differ in a way that costs nothing.
    static Outline mixtureOf(bool areAlike) {
        std::vector<OutlineModule> modules{{.role = ModuleRole::Pipeline, .demands = {.takesChunks = true}},
                                           {.path = "layers", .role = ModuleRole::List}};
        const auto addMatrix = [&](const std::string& path) {
            modules.push_back(
                {.path = path,
                 .demands = {.inputBytes = 1024,
                             .outputBytes = 1024,
                             .cpuWorkingBytes = 2048,
                             .gpuWorkingBytes = 1024,
                             .takesRows = true},
                 .tensors = {{path + ".weight", {512, 512}, "bfloat16", mebibyte / 2, path + ".weight"}}});
        };
        for (const std::string layer : {"layers.0", "layers.1"}) {
            modules.push_back({.path = layer, .demands = {.inputBytes = 1024, .outputBytes = 1024}});
            addMatrix(layer + ".attn");
            modules.back().demands.cacheBytesPerToken = 256;
            modules.push_back({.path = layer + ".experts", .demands = {.holdsExperts = true}});
            for (int expert = 0; expert < expertCount; ++expert) {
                const std::string path = concat(layer, ".experts.", expert);
                modules.push_back({.path = path,
                                   .demands = {.inputBytes = 1024,
                                               .outputBytes = 1024,
                                               .calls = CallPattern{.share = 0.1},
                                               .rewindBytes = areAlike ? 0 : expert % 2}});
                addMatrix(path + ".up");
                addMatrix(path + ".down");
            }
        }
        return Outline(std::move(modules));
    }

    const Outline alike_ = mixtureOf(true);
    const Outline unlike_ = mixtureOf(false);

private Q_SLOTS:
    void aRowCostsWhatItsExpertsDo() {
        QCOMPARE(alike_[alike_.mixtures()[0][0]].likeFollowers, expertCount - 1);
        QCOMPARE(unlike_[unlike_.mixtures()[0][0]].likeFollowers, 0);
        Machine machine = toyMachine({{Lane::gpu(0), gibibyte}, {Lane::cpu(), gibibyte}});
        machine.lanes.front().allocator = AllocatorKind::Segments;
        const std::array places{Placement::gpu(0), Placement::cpu(), Placement::disk(),
                                Placement::cpu(Lane::gpu(0)), Placement::disk(Lane::gpu(0))};
        std::mt19937 random(3);
        for (int trial = 0; trial < 40; ++trial) {
            Plan plan{{"", places.at(random() % 5)}, {"layers.1.experts", places.at(random() % 5)}};
            for (const char* part : {"", ".down"})
                plan.set(concat("layers.1.experts.", random() % expertCount, part), places.at(random() % 5));
            RunShape shape{1, trial % 2 == 0 ? 20 : 2000, 10};
            if (trial % 3 == 0) shape.routing = Routing({std::vector<int64_t>(expertCount, 1), {9, 0, 3}});
            const Layout rows(alike_, plan);
            const Layout each(unlike_, plan);
            const Fit expected(each, machine, shape);
            const Fit fit(rows, machine, shape);
            for (const auto& [lane, use] : fit.lanes()) {
                const LaneUse& other = expected.lanes().at(lane);
                QCOMPARE(use.weights, other.weights);
                QCOMPARE_GE(use.working, other.working);
                QCOMPARE_LE(use.working, other.working + mebibyte);
            }
            const Prediction predicted(rows, machine, shape);
            const Prediction slowly(each, machine, shape);
            for (const Phase phase : {Phase::Prompt, Phase::Generation}) {
                QCOMPARE(predicted[phase].diskBytes, slowly[phase].diskBytes);
                QCOMPARE(predicted[phase].limit.describe(), slowly[phase].limit.describe());
                for (ModuleId id = 0; id < alike_.size(); ++id)
                    QCOMPARE(predicted[phase].modules[id].total(), slowly[phase].modules[id].total());
            }
        }
    }

    void neighbouringExpertsShareACard() {
        std::vector<std::string> titles;
        for (const Card& card :
             cardsOf({alike_, {{"", Placement::cpu()}, {"layers.1.experts.7", Placement::disk()}}}))
            titles.push_back(card.title);
        QCOMPARE(join(titles, "; "),
                 "layers.0; layers.1.attn; layers.1.experts 0–6; layers.1.experts.7; layers.1.experts 8–59");
    }
};

LAYERLANE_SUITE(LargeMixtureTest)

}  // namespace layerlane::test

#include "large_mixture_test.moc"
