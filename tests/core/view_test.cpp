#include <random>

#include "core/plan/cards.h"
#include "core/report/view/comparison.h"
#include "core/report/view/module_search.h"
#include "core/report/view/plot_tables.h"
#include "core/report/view/problems.h"
#include "core/report/view/relinking.h"
#include "core/report/view/time_left.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class ViewTest : public QObject {
    Q_OBJECT

    std::string pathsOf(const std::vector<ModuleId>& modules) const {
        std::vector<std::string> paths(modules.size());
        std::ranges::transform(modules, paths.begin(), [this](ModuleId id) { return outline_[id].path; });
        return join(paths, " ");
    }

    const Outline outline_ = toyOutline();

private Q_SLOTS:
    void textIsFoundAnywhereAndAPatternByWholeSegments() {
        QCOMPARE(pathsOf(findModules(outline_, " LAYERS.11.A ")), "layers.11.attn layers.11.act");
        QCOMPARE(findModules(outline_, "relu").size(), 12);
        QCOMPARE(pathsOf(findModules(outline_, "layers.1?")), "layers.10 layers.11");
        QCOMPARE(pathsOf(findModules(outline_, "1.m*")), "layers.1.mlp");
        QCOMPARE(pathsOf(findModules(outline_, "*1.mlp")), "layers.1.mlp layers.11.mlp");
        QCOMPARE(pathsOf(findModules(outline_, "*.head")), "head");
        QCOMPARE(findModules(outline_, "*.ml").size(), 0);
    }

    void aSpreadPlanFoldsIntoFewCards() {
        Plan plan{{"", Placement::cpu()}};
        for (const int layer : {0, 2, 4, 6, 8}) plan.set(concat("layers.", layer, ".mlp"), Placement::disk());
        std::vector<std::string> titles;
        for (const Card& card : foldCards(outline_, cardsOf(Layout(outline_, plan))))
            titles.push_back(concat(card.title, " ", card.stored.bytes() / mebibyte));
        QCOMPARE(join(titles, "; "),
                 "embed 50; attn of 5 layers 50; mlp of 5 layers 100; 7 layers 210; head 50");
    }

    void whatMovesIsNamedAtTheCoarsestLevel() {
        const Layout before(outline_, {{"", Placement::cpu()}, {"layers.3.mlp", Placement::disk()}});
        Placement pinned = Placement::cpu();
        pinned.pinned = true;
        const Layout after(outline_, {{"", pinned},
                                      {"layers.3", Placement::disk()},
                                      {"layers.6", Placement::cpu(Lane::gpu(0))},
                                      {"layers.7", Placement::cpu(Lane::gpu(0))}});
        const std::vector<Move> moves = movesBetween(before, after);
        QCOMPARE(moves.size(), 2);
        QCOMPARE(moves[0].title, "layers.3.attn");
        QCOMPARE(moves[1].title, "layers 6–7");
        QCOMPARE(moves[1].bytes, 60 * mebibyte);
        QCOMPARE(describePlacement(moves[1].to), "CPU, streamed to GPU 0");
        QCOMPARE(describeSpeedChange(1, 1.25), "25% slower");
        QCOMPARE(describeSpeedChange(5, 2), "2.5× faster");
    }

    void everyFixMendsItsProblem() {
        std::mt19937 random(1);
        const std::array places{Placement::gpu(0), Placement::cpu(), Placement::disk(),
                                Placement::cpu(Lane::gpu(0))};
        const Machine roomiest = toyMachine({{Lane::gpu(0), gibibyte}, {Lane::cpu(), gibibyte}});
        std::set<Problem::Kind> seen;
        for (int trial = 0; trial < 40; ++trial) {
            const auto budget = [&] {
                return static_cast<int64_t>(1 + random() % (trial % 4 == 0 ? 8 : 500)) * mebibyte;
            };
            const Machine machine = toyMachine({{Lane::gpu(0), budget()}, {Lane::cpu(), budget()}});
            const Situation now(outline_, {{"", places.at(random() % 4)}, {"head", places.at(random() % 4)}},
                                machine, {.context = 2048});
            for (const Problem& problem : findProblems(now, roomiest)) {
                seen.insert(problem.kind);
                if (!problem.fix) continue;
                const Situation next(outline_, problem.fix->plan.value_or(now.plan),
                                     machine.with({problem.fix->budgets}),
                                     {.context = problem.fix->context.value_or(2048)});
                if (problem.kind == Problem::Kind::SplitTie) {
                    QCOMPARE(next.layout[1].lane, next.layout[outline_.size() - 1].lane);
                    continue;
                }
                QVERIFY2(next.fit.fits(), problem.text.c_str());
                if (problem.kind != Problem::Kind::OverBudget)
                    QCOMPARE_LT(next.prediction.totalSeconds(), now.prediction.totalSeconds());
            }
        }
        QCOMPARE(seen.size(), 4);
    }

    void aChangedModelKeepsThePlacementsThatApply() {
        Project project;
        project.active() = {
            "a", {{"layers", Placement::disk()}, {"layers.40", Placement::gpu(0)}}, Json::object()};
        const std::string said = adaptPlans(project, outline_);
        VERIFY_CONTAINS(said, "no longer has 'layers.40'. What is new went to the CPU: 'embed' and 1 more.");
        QCOMPARE(project.active().plan, (Plan{{"", Placement::cpu()}, {"layers", Placement::disk()}}));
        QVERIFY(project.active().result.is_null());
        for (const int64_t bytes : {410 * mebibyte, gibibyte}) {
            project.active().result = {{"model_bytes", bytes}};
            QCOMPARE(adaptPlans(project, outline_), "");
            QCOMPARE(project.active().result.is_null(), bytes == gibibyte);
        }
    }

    void aLongTraceIsBoundedAndKeepsItsExtremes() {
        Trace trace(100);
        for (int step = 0; step < 200000; ++step) {
            const int64_t bytes = step == 1234 ? 9000 : step == 77777 ? 1 : 100 + step % 7;
            trace.add({{{.start = step * 1.0, .seconds = 1}}, {{Lane::cpu(), step * 1.0, bytes}}});
        }
        QCOMPARE(trace.spans().size(), 100);
        QCOMPARE(trace.keptSince(), 199900.0);
        const auto& points = trace.memory().at(Lane::cpu()).points();
        QCOMPARE_LE(points.size(), Envelope::mostPoints);
        QVERIFY(std::ranges::is_sorted(points, {}, &Envelope::Point::time));
        QCOMPARE(std::ranges::max_element(points, {}, &Envelope::Point::value)->time, 1234.0);
        QCOMPARE(std::ranges::min_element(points, {}, &Envelope::Point::value)->time, 77777.0);
    }

    void timeLeftFollowsThePaceOfItsOwnStage() {
        TimeLeft left;
        QCOMPARE(left.update("a", 10, 100, 5), "");
        QCOMPARE(left.update("a", 40, 100, 15), "about 20 s left");
        QCOMPARE(left.update("b", 50, 1000, 16), "");
        QCOMPARE(left.update("b", 100, 1000, 26), "about 3 min left");
    }

    void aPlansNameIsNoFormulaInATable() {
        QCOMPARE(barsAsCsv(outline_, {1}, {{.values = {0.5}}}, {{"=1+1", {3}}}, "seconds"),
                 "module,Compute on CPU (seconds),'=1+1 (seconds)\r\nembed,0.5,3\r\n");
    }
};

LAYERLANE_SUITE(ViewTest)

}  // namespace layerlane::test

#include "view_test.moc"
