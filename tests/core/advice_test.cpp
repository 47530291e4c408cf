#include <random>
#include <regex>

#include "core/base/platform/temporary_folder.h"
#include "core/checkpoint/folder/cached_models.h"
#include "core/plan/cards.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/machine/machine_description.h"
#include "core/plan/project/project.h"
#include "core/plan/quality/mix.h"
#include "core/report/advice/upgrades.h"
#include "core/report/view/problems.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class AdviceTest : public QObject {
    Q_OBJECT

    /// Each matrix has 4 Mi weights in bfloat16, and so takes 8 MiB, 4.25 as Q8_0 and 2.25 as Q4_K.
    static Outline decoderOf(int layers, int experts = 0) {
        std::vector<OutlineModule> modules{{.role = ModuleRole::Pipeline, .demands = {.takesChunks = true}},
                                           {.path = "layers", .role = ModuleRole::List}};
        const auto addMatrix = [&](const std::string& path) {
            modules.push_back(
                {.path = path,
                 .demands = {.inputBytes = 4096, .outputBytes = 4096, .takesRows = true},
                 .tensors = {{path + ".weight", {2048, 2048}, "bfloat16", 8 * mebibyte, path + ".weight"}}});
        };
        for (int index = 0; index < layers; ++index) {
            const std::string layer = concat("layers.", index);
            modules.push_back({.path = layer, .demands = {.inputBytes = 4096, .outputBytes = 4096}});
            for (const std::string& norm : {layer + ".input_layernorm", layer + ".post_attention_layernorm"})
                modules.push_back(
                    {.path = norm,
                     .className = "RMSNorm",
                     .tensors = {{norm + ".weight", {2048}, "bfloat16", 4096, norm + ".weight"}}});
            modules.push_back({.path = layer + ".self_attn", .demands = {.cacheBytesPerToken = 1024}});
            addMatrix(layer + ".self_attn.q_proj");
            addMatrix(layer + ".self_attn.o_proj");
            if (experts > 0)
                modules.push_back({.path = layer + ".experts", .demands = {.holdsExperts = true}});
            for (int expert = 0; expert < experts; ++expert) {
                const std::string path = concat(layer, ".experts.", expert);
                modules.push_back({.path = path, .demands = {.calls = CallPattern{.share = 0.25}}});
                addMatrix(path + ".down_proj");
            }
        }
        return Outline(std::move(modules));
    }

    /// Each further bit quarters a group's loss.
    static Losses lossesOf(const Outline& outline, const std::function<double(size_t)>& atFourBits) {
        Losses losses{100};
        for (const MatrixGroup& group : matrixGroupsOf(outline)) {
            const double loss = atFourBits(losses.groups.size());
            losses.groups.push_back({outline[group.layer].path,
                                     group.kind,
                                     {loss / 8, loss / 100, loss / 256, loss / 16, loss / 4, loss}});
        }
        return losses;
    }

    static PlanRequest shortRun() { return PlanRequest::of({.context = 64, .speedups = Speedups::none()}); }
    static Machine withRam(int64_t mebibytes) { return toyMachine({{Lane::cpu(), mebibytes * mebibyte}}); }

private Q_SLOTS:
    void aMachineIsReadFromWords() {
        const auto read = &MachineDescription::fromWords;
        for (const char* words : {"a 4090 with 64 GB", "RTX 4090, 64GB RAM", "4090 w/ 64gb", "4090 & 64G",
                                  "4090 and 64 GiB of system memory", "my 4090 with 24 GB, and 64 GB"}) {
            const MachineDescription machine = read(words);
            QCOMPARE(machine.gpus.size(), 1U);
            QCOMPARE(machine.gpus.front().preset, "rtx-4090");
            QCOMPARE(machine.cpu.value_or(DescribedDevice()).memory, 64 * gibibyte);
        }
        QVERIFY(!read("a 3060 with 12 GB").cpu);
        const MachineDescription whole = read("2x 3090 + AMD Ryzen 9 7950X, 128 GB of DDR5-6000, 2 TB NVMe");
        const DescribedDevice cpu = whole.cpu.value_or(DescribedDevice());
        QCOMPARE(whole.gpus.size(), 2U);
        QCOMPARE(cpu.memory, 128 * gibibyte);
        QCOMPARE(cpu.gigabytesPerSecond, 6000 * 8 * 2 / 1000.0);
        QCOMPARE(cpu.name, "Ryzen 9 7950X");
        QCOMPARE(whole.diskGigabytesPerSecond, 3.5);
        QVERIFY(withRam(1).with({.described = read("DGX Spark").toJson()}).lanes.front().sharesCpuMemory);
        VERIFY_THROWS(InputError, "how much RAM", read("4090, DDR5"));
        VERIFY_THROWS(InputError, "'toaster' is not a preset", read("a toaster with 64 GB"));
        VERIFY_THROWS(InputError, "at most", read(std::string(100000, 'a')));
    }

    void aLossIsSharedOutByLayerAndKind() {
        const std::vector<MatrixGroup> matrices = matrixGroupsOf(decoderOf(2));
        // The layers lose as 1 to 3, and the kinds as 1 to 4.
        const std::vector<double> shares =
            shareOutLoss(matrices, {1, 1, 1, 1}, {1, 1, 3, 3}, {2, 8, 2, 8}, 20);
        for (const auto& [index, expected] : {std::pair(0, 1.0), {1, 4.0}, {2, 3.0}, {3, 12.0}})
            QCOMPARE(shares.at(index), expected);
        QCOMPARE(formatLoss(0.012345), "0.0123");
        QCOMPARE(formatLoss(1.5), "1.50");
    }

    void theMixIsNearlyTheBestOfAll() {
        const Outline outline = decoderOf(3);
        const std::vector<MatrixGroup> matrices = matrixGroupsOf(outline);
        const std::array precisions{Precision::Q4_K, Precision::Q5_K, Precision::Q6_K, Precision::Q8_0};
        std::mt19937 random(1);
        for (int trial = 0; trial < 10; ++trial) {
            const Losses losses = lossesOf(
                outline, [&](size_t) { return std::pow(10, static_cast<double>(random() % 200) / 100); });
            const int64_t room = (15 + trial) * mebibyte;
            double best = HUGE_VAL;
            for (size_t choice = 0; choice < 4096; ++choice) {
                int64_t bytes = int64_t{6} * 4096;
                double loss = 0;
                for (size_t group = 0; group < 6; ++group) {
                    const Precision precision = precisions.at(choice >> (2 * group) & 3);
                    bytes += matrices[group].bytesAs(outline, precision);
                    loss += losses.groups[group].at(precision);
                }
                if (bytes <= room) best = std::min(best, loss);
            }
            const Mix mix = leastLossWithin(room, outline, losses, withRam(1000), shortRun());
            QCOMPARE(StoredSummary(Layout(outline, mix.plan), rootModule).bytes(), mix.bytes);
            QCOMPARE_LE(mix.bytes, room);
            QCOMPARE_LE(mix.loss, 1.1 * best);
        }
        VERIFY_THROWS(InputError, "smallest mix takes 13.5 MiB",
                      leastLossWithin(mebibyte, outline, lossesOf(outline, [](size_t) { return 1; }),
                                      withRam(1000), shortRun()));
        VERIFY_THROWS(InputError, "has not been measured",
                      leastLossWithin(gibibyte, outline, {}, withRam(1), shortRun()));
    }

    void theMixTakesTheFastestMemoryThatItCan() {
        const Outline outline = decoderOf(10);
        const Losses losses = lossesOf(outline, [](size_t group) { return group == 5 ? 1000 : 1; });
        const auto mixFor = [&](const Machine& machine) {
            return leastLossInFastMemory(outline, losses, machine, shortRun());
        };
        QCOMPARE(mixFor(withRam(1000)).loss, 0.0);
        const Mix onCard = mixFor(toyMachine({{Lane::gpu(0), 72 * mebibyte}, {Lane::cpu(), gibibyte}}));
        QCOMPARE(onCard.residence, Residence::Gpus);
        // The matrix that loses a thousand times as much is left as it is.
        QCOMPARE(onCard.plan.find("layers.2.self_attn.o_proj")->precision, Precision::Model);
        QVERIFY(onCard.plan.find("layers.2.self_attn.q_proj")->precision != Precision::Model);
        const Mix inRam = mixFor(withRam(80));
        QCOMPARE(inRam.residence, Residence::Ram);
        QCOMPARE_GT(inRam.bytes, 60 * mebibyte);
        QCOMPARE(mixFor(withRam(40)).residence, Residence::Disk);
    }

    void llamaQuantizeGivesEachTensorItsType() {
        const Outline outline = decoderOf(12, 2);
        const auto as = [](Precision precision) {
            return Placement{.precision = precision, .packing = Packing::Nowhere};
        };
        const std::string text =
            llamaQuantizeArguments(Layout(outline, {{"", as(Precision::Q4_K)},
                                                    {"layers.1.self_attn", as(Precision::Q6_K)},
                                                    {"layers.10.experts", as(Precision::Int8)},
                                                    {"layers.11.self_attn.q_proj", as(Precision::Model)}}))
                .text;
        // As llama-quantize reads them, but with every match, so that their order cannot matter.
        const auto typeOf = [&](const std::string& tensor) {
            static const std::regex argument("--tensor-type '([^=]*)=([^']*)'");
            std::string types;
            for (std::sregex_iterator each(text.begin(), text.end(), argument), end; each != end; ++each)
                types += std::regex_search(tensor, std::regex(each->str(1))) ? each->str(2) : "";
            return types;
        };
        QCOMPARE(typeOf("blk.1.attn_q.weight"), "q6_k");
        QCOMPARE(typeOf("blk.1.attn_output.weight"), "q6_k");
        QCOMPARE(typeOf("blk.10.attn_q.weight"), "q4_k");
        QCOMPARE(typeOf("blk.11.attn_q.weight"), "bf16");
        QCOMPARE(typeOf("blk.11.ffn_down_exps.weight"), "q4_k");
        QCOMPARE(typeOf("blk.10.ffn_down_exps.weight"), "");
        QVERIFY(text.ends_with(" Q8_0\n"));
    }

    void aProjectKeepsItsLosses() {
        const TemporaryFolder folder;
        Project project;
        project.losses =
            lossesOf(decoderOf(2), [](size_t group) { return 0.1 + static_cast<double>(group); });
        project.save(folder.path() / "a.layerlane");
        QVERIFY(Project::load(folder.path() / "a.layerlane").losses == project.losses);
        editFile(folder.path() / "a.layerlane", R"("q4_k": 0.1)", R"("q4_k": -1)");
        VERIFY_THROWS(InputError, "q4_k", Project::load(folder.path() / "a.layerlane"));
    }

    void theGridFollowsSizeAndContext() {
        const std::vector<AdviceRow> rows = precisionRowsOf(decoderOf(10));
        QCOMPARE(rows.size(), 5U);
        QCOMPARE(rows.back().label, "Q4_K");
        QCOMPARE(rows.back().bytes, 45 * mebibyte + int64_t{20} * 4096);
        // The cache takes 10 MiB for each 1,024 tokens.
        const auto grid = adviceGrid(rows, withRam(100), {.speedups = Speedups::none()}, {1024, 6144, 16384});
        QCOMPARE(grid.front()[0].residence, Residence::Disk);
        QCOMPARE(grid.back()[0].residence, Residence::Ram);
        QCOMPARE(grid.back()[1].residence, Residence::Disk);
        QCOMPARE(grid.back()[2].residence, Residence::DoesNotFit);
        VERIFY_CONTAINS(grid.front()[0].bottleneck, "disk");
        QVERIFY(!grid.back()[2].speed);

        const auto upgrades =
            findUpgrades(rows.front(), grid.front()[0], withRam(100), {.speedups = Speedups::none()});
        QCOMPARE(upgrades.size(), 3U);
        VERIFY_CONTAINS(upgrades[0].what, "graphics card");
        QCOMPARE(upgrades[1].what, "1 GiB more RAM");
        VERIFY_CONTAINS(upgrades[2].what, "faster disk");
    }

    void aFixPromisesWhatIsThenPredicted() {
        const Outline outline = decoderOf(10);
        const Situation now(outline, {{"", Placement::disk()}}, withRam(1000), {});
        const Problem::Fix fix = findProblems(now, now.machine).at(0).fix.value_or(Problem::Fix());
        QCOMPARE(fix.promise, Speed::of(now.with(fix.plan.value_or(Plan())).prediction).describe());
        QCOMPARE((Speed{true, 0.08, 192, 7000}.describe()), "12.5 tokens/s, 192 s for a 7000-token prompt");
    }

    void aLongWaitForThePromptIsAProblem() {
        const Outline outline = decoderOf(10);
        const auto isSlow = [&](int64_t context) {
            const Situation now(outline, {{"", Placement::cpu()}}, withRam(10000), {.context = context});
            return std::ranges::count(findProblems(now, now.machine), Problem::Kind::SlowPrompt,
                                      &Problem::kind) > 0;
        };
        // A token takes 168 million operations, of which the CPU does 300,000 million a second.
        QVERIFY(!isSlow(10'000));
        QVERIFY(isSlow(200'000));
    }

    void expertsAndNormsShareTheirCards() {
        const Outline outline = decoderOf(20, 8);
        Plan plan{{"", Placement::gpu(0)}};
        for (int layer = 0; layer < 20; ++layer) {
            for (const int expert : {layer % 4, 5, 7})
                plan.set(concat("layers.", layer, ".experts.", expert), Placement::cpu());
        }
        std::vector<std::string> titles;
        for (const Card& card : foldCards(outline, cardsOf(Layout(outline, plan))))
            titles.push_back(card.title);
        QCOMPARE(join(titles, "; "),
                 "40 norms of layers 0–19; self_attn of layers 0–19; 60 experts of layers 0–19; "
                 "100 experts of layers 0–19");
    }

    void equalCardsTakeTheLayersInOrder() {
        const Outline outline = decoderOf(60);
        for (int64_t each = 130; each <= 340; each += 14) {
            std::map<Lane, int64_t> budgets{{Lane::cpu(), gibibyte}};
            for (int index = 0; index < 8; ++index) budgets[Lane::gpu(index)] = each * mebibyte;
            const Layout layout(outline, makePlan(outline, toyMachine(budgets),
                                                  PlanRequest::of({.speedups = Speedups::none()})));
            std::vector<Lane> lanes;
            for (const ModuleId layer : outline.layers()) {
                if (layout[layer].lane.isGpu()) lanes.push_back(layout[layer].lane);
            }
            QVERIFY2(std::ranges::is_sorted(lanes) && lanes.front() == Lane::gpu(0), concat(each).c_str());
        }
    }

    void ggufsAreFoundInOtherProgramsFolders() {
        const TemporaryFolder folder;
        std::filesystem::create_directories(folder.path() / "owner/name");
        for (const char* name : {"owner/name/a.gguf", "owner/name/mmproj-a.gguf", "b-00001-of-00002.gguf",
                                 "b-00002-of-00002.gguf", "half-00001-of-00002.gguf", "notes.txt"})
            writeTextFile(folder.path() / name, "12345");
        std::map<std::string, int64_t> found;
        for (const CachedModel& model : listGgufsBelow({folder.path(), folder.path() / "absent"}))
            found[utf8(model.path.filename())] = model.bytes;
        QVERIFY((found == std::map<std::string, int64_t>{{"a.gguf", 5}, {"b-00001-of-00002.gguf", 10}}));
    }
};

LAYERLANE_SUITE(AdviceTest)

}  // namespace layerlane::test

#include "advice_test.moc"
