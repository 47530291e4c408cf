#include <regex>
#include <set>

#include "core/plan/cost/fit.h"
#include "core/plan/cost/prediction.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/inferred/gguf_hints.h"
#include "core/plan/inferred/inferred_model.h"
#include "core/plan/machine/machine_description.h"
#include "core/plan/planners/planner.h"
#include "tests/core/made_up_checkpoint.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// Plans for GGUFs with the sizes of published models.
class LlamaCppPlanTest : public QObject {
    Q_OBJECT

    static Json keysOf(int blocks, int hidden, int heads, int groups, int headSize, const Json& more) {
        Json keys = {{"block_count", blocks},
                     {"embedding_length", hidden},
                     {"attention.head_count", heads},
                     {"attention.head_count_kv", groups},
                     {"attention.key_length", headSize},
                     {"attention.value_length", headSize}};
        keys.update(more);
        return keys;
    }
    static Shapes ends(int64_t hidden, int64_t vocabulary, bool isTied = false) {
        Shapes shapes{{"token_embd", {vocabulary, hidden}}, {"output_norm", {hidden}}};
        if (!isTied) shapes["output"] = {vocabulary, hidden};
        return shapes;
    }
    static Shapes attention(int64_t hidden, int64_t queries, int64_t keys) {
        return {{"attn_norm", {hidden}},
                {"attn_q", {queries, hidden}},
                {"attn_k", {keys, hidden}},
                {"attn_v", {keys, hidden}},
                {"attn_output", {hidden, queries}}};
    }
    static Shapes mlp(int64_t hidden, int64_t inner, const std::string& suffix = "") {
        return {{"ffn_gate" + suffix, {inner, hidden}},
                {"ffn_up" + suffix, {inner, hidden}},
                {"ffn_down" + suffix, {hidden, inner}}};
    }
    static Shapes experts(int64_t hidden, int64_t inner, int64_t count) {
        Shapes shapes = mlp(hidden, inner, "_exps");
        for (auto& [name, shape] : shapes) shape.insert(shape.begin(), count);
        return shapes + Shapes{{"ffn_gate_inp", {count, hidden}}};
    }

    static Checkpoint ggufOf(const std::string& name) {
        if (name == "gemma3") {
            return madeUpGguf(name, keysOf(62, 5376, 32, 16, 128, {{"attention.sliding_window", 1024}}),
                              ends(5376, 262208, true) + blocksOf("blk", 62, [](int) {
                                  return attention(5376, 4096, 2048) + mlp(5376, 21504);
                              }));
        }
        if (name == "qwen3moe") {
            return madeUpGguf(name,
                              keysOf(48, 2048, 32, 4, 128, {{"expert_count", 128}, {"expert_used_count", 8}}),
                              ends(2048, 151936) + blocksOf("blk", 48, [](int) {
                                  return attention(2048, 4096, 512) + experts(2048, 768, 128);
                              }));
        }
        if (name == "gpt-oss") {
            return madeUpGguf(
                name,
                keysOf(36, 2880, 64, 8, 64,
                       {{"expert_count", 128}, {"expert_used_count", 4}, {"attention.sliding_window", 128}}),
                ends(2880, 201088) + blocksOf("blk", 36, [](int) {
                    return attention(2880, 4096, 512) + experts(2880, 2880, 128);
                }));
        }
        if (name == "deepseek2") {
            const Shapes latent{{"attn_q", {3072, 2048}},
                                {"attn_kv_a_mqa", {576, 2048}},
                                {"attn_k_b", {16, 512, 128}},
                                {"attn_v_b", {16, 128, 512}},
                                {"attn_output", {2048, 2048}}};
            const Json keys = {{"attention.value_length", 512},
                               {"attention.key_length_mla", 192},
                               {"expert_count", 64},
                               {"expert_used_count", 6}};
            return madeUpGguf(name, keysOf(27, 2048, 16, 1, 576, keys),
                              ends(2048, 102400) + blocksOf("blk", 27, [&](int block) {
                                  return latent + (block == 0
                                                       ? mlp(2048, 10944)
                                                       : experts(2048, 1408, 64) + mlp(2048, 2816, "_shexp"));
                              }));
        }
        const Shapes recurrent{{"attn_qkv", {10240, 5120}},
                               {"attn_gate", {6144, 5120}},
                               {"ssm_conv1d", {10240, 4}},
                               {"ssm_out", {5120, 6144}}};
        const Json keys = {{"ssm.conv_kernel", 4},
                           {"ssm.state_size", 128},
                           {"ssm.group_count", 16},
                           {"ssm.inner_size", 6144}};
        return madeUpGguf(name, keysOf(64, 5120, 24, 4, 256, keys),
                          ends(5120, 248320) + blocksOf("blk", 64, [&](int block) {
                              return (block % 4 == 3 ? attention(5120, 6144, 1024) : recurrent) +
                                     mlp(5120, 17408);
                          }));
    }

    static Machine desktopWith(const std::string& cards) {
        return toyMachine({{Lane::cpu(), 60 * gibibyte}})
            .with(MachineSettings().describing(MachineDescription::fromArgument(cards)));
    }

    /// The names within their blocks of the tensors that the arguments keep in RAM. The first rule that
    /// matches counts.
    static std::string keptInRam(const Checkpoint& gguf, const std::string& arguments) {
        std::vector<std::pair<std::regex, std::string>> rules;
        for (const std::string& rule : split(split(arguments, '\'').at(1), ','))
            rules.emplace_back(split(rule, '=').at(0), split(rule, '=').at(1));
        std::set<std::string> names;
        for (const auto& entry : gguf.tensors) {
            const auto rule = std::ranges::find_if(
                rules, [&](const auto& each) { return std::regex_search(entry.first, each.first); });
            if (rule == rules.end() || rule->second == "CPU")
                names.emplace(lastSegment(parentPath(entry.first)));
        }
        return join({names.begin(), names.end()}, " ");
    }

    /// Llama 3 8B as Q4_K_M, or in 16 bits.
    static Checkpoint llama3(bool isQuantised) {
        Checkpoint gguf = madeUpGguf("llama", keysOf(32, 4096, 32, 8, 128, Json::object()),
                                     ends(4096, 128256) + blocksOf("blk", 32, [](int) {
                                         return attention(4096, 4096, 1024) + mlp(4096, 14336);
                                     }));
        const std::regex finer(R"(output\.weight|blk\.\d*[02468]\.(attn_v|ffn_down)\.weight)");
        for (auto& [name, tensor] : gguf.tensors) {
            if (tensor.shape.size() < 2 || (isQuantised && !std::regex_match(name, finer))) continue;
            tensor.dtype = isQuantised ? DType{"Q6_K"} : DType::named("float16").value_or(DType());
            tensor.bytes = tensor.bytes / 144 * (isQuantised ? 210 : 512);
        }
        return gguf;
    }

    const Workload workload_{.context = 32768};

private Q_SLOTS:
    void theSpeedIsWithinAQuarterOfWhatIsPublished() {
        // Tokens a second over 1,024 tokens, from XiongjieDai/GPU-Benchmarks-on-LLM-Inference.
        for (const auto& [card, isQuantised, published] :
             std::to_array<std::tuple<const char*, bool, double>>({{"rtx-3080", true, 106},
                                                                   {"rtx-3090", true, 112},
                                                                   {"rtx-4090", true, 128},
                                                                   {"a100-80", true, 133},
                                                                   {"rtx-3090", false, 47},
                                                                   {"rtx-4090", false, 54},
                                                                   {"a100-80", false, 53}})) {
            const Outline outline = inferModel(llama3(isQuantised), {}).outline;
            const Prediction prediction(Layout(outline, {{"", Placement::gpu(0)}}), desktopWith(card),
                                        {.promptTokens = 1, .newTokens = 1024});
            const double error = 1 / prediction.secondsPerToken() / published - 1;
            qInfo() << card << published << error;
            QCOMPARE_LE(std::abs(error), 0.25);
            QCOMPARE(prediction.describeUnsourced(), "");
        }
    }

    void aCardWithoutPublishedFiguresIsNamed() {
        const Outline outline = inferModel(llama3(true), {}).outline;
        const Prediction prediction(Layout(outline, {{"", Placement::gpu(1)}}), desktopWith("t4,h100"),
                                    workload_.timedShape());
        VERIFY_CONTAINS(prediction.describeUnsourced(), "no published figure for llama.cpp on H100 SXM,");
    }

    void theCacheAndTheWorkingMemoryAreLlamaCpps_data() {
        // In MiB, as llama.cpp b9222 reserves them. check_with_peers.py asks it again.
        QTest::addColumn<int>("cache");
        QTest::addColumn<int>("buffer");
        QTest::newRow("gemma3") << 3184 << 533;
        QTest::newRow("qwen35") << 2197 << 569;
        QTest::newRow("qwen3moe") << 3072 << 309;
        QTest::newRow("deepseek2") << 972 << 236;
    }
    void theCacheAndTheWorkingMemoryAreLlamaCpps() {
        QFETCH(const int, cache);
        QFETCH(const int, buffer);
        const Checkpoint gguf = ggufOf(QTest::currentDataTag());
        const Outline outline = inferModel(gguf, {}).outline;
        const Machine machine = desktopWith("rtx-3090");
        const Layout layout(outline, makePlan(outline, machine, PlanRequest::of(workload_)));
        const Fit fit(layout, machine, workload_.plannedShape());
        QVERIFY(fit.fits());
        const LaneUse& card = fit.lanes().at(Lane::gpu(0));
        QCOMPARE(card.cache / mebibyte, cache);
        QCOMPARE_GE(card.working / mebibyte, buffer);
        QCOMPARE_LE(card.working / mebibyte, buffer + 256);

        const ExportedPlan exported = llamaCppArguments(layout, workload_.plannedShape());
        VERIFY_CONTAINS(exported.text,
                        concat(" -ngl ", gguf.config["num_hidden_layers"].get<int>() + 1, " "));
        QCOMPARE(keptInRam(gguf, exported.text), "token_embd");
        QCOMPARE(join(exported.notes, " "), "");
    }

    void aSmallCardKeepsAttentionAndGivesUpExpertsFirst() {
        const std::string stacks = "ffn_down_exps ffn_gate_exps ffn_up_exps token_embd";
        const std::string dense = "ffn_down ffn_gate ffn_up token_embd";
        for (const auto& [name, cards, inRam] :
             std::vector<std::array<std::string, 3>>{{"qwen3moe", "rtx-3060", stacks},
                                                     {"deepseek2", "rtx-4060", stacks},
                                                     {"gpt-oss", "rtx-3060,rtx-4090", stacks},
                                                     {"gemma3", "rtx-3060", dense},
                                                     {"qwen35", "rtx-3060", dense},
                                                     {"qwen35", "2x rtx-3060", "token_embd"}}) {
            const Checkpoint gguf = ggufOf(name);
            const Outline outline = inferModel(gguf, {}).outline;
            const Machine machine = desktopWith(cards);
            const Layout layout(outline, makePlan(outline, machine, PlanRequest::of(workload_)));
            const Fit fit(layout, machine, workload_.plannedShape());
            QVERIFY2(fit.fits(), name.c_str());
            QCOMPARE(fit.lanes().at(Lane::cpu()).cache, 0);
            const ExportedPlan exported = llamaCppArguments(layout, workload_.plannedShape());
            QCOMPARE(keptInRam(gguf, exported.text), inRam);
            QCOMPARE(join(exported.notes, " "), "");
            // No further block's experts or MLP would have had room.
            const LaneUse& card = fit.lanes().at(Lane::gpu(0));
            if (inRam != "token_embd")
                QCOMPARE_LT(card.budget - card.total(), outline[outline.layers()[2]].bytes + 64 * mebibyte);
        }
    }

    void aTokenReadsOnlyTheExpertsThatItIsSentTo() {
        const Outline outline = inferModel(ggufOf("gpt-oss"), {}).outline;
        const Prediction prediction(Layout(outline, {{"", Placement::disk()}}), desktopWith("rtx-4090"),
                                    {1, 1, 2});
        const double weights = 36.0 * 2880 * (4 * 3 * 2880 + 2 * 4096 + 2 * 512 + 128) + 201088.0 * 2880;
        QCOMPARE_LT(std::abs(static_cast<double>(prediction.token.diskBytes) / (weights * 144 / 256) - 1),
                    0.001);
    }

    void pinsStayAndWhatRamCannotHoldIsLeftToPaging() {
        const Outline outline = inferModel(ggufOf("gpt-oss"), {}).outline;
        const Machine machine = desktopWith("rtx-3060").with({{{Lane::cpu(), 16 * gibibyte}}});
        PlanRequest request = PlanRequest::of(workload_);
        Placement pinned = Placement::gpu(0);
        pinned.pinned = true;
        request.earlier = {{"", Placement::cpu()}, {"blk.0", pinned}};
        const Layout layout(outline, makePlan(outline, machine, request));
        QVERIFY(Fit(layout, machine, request.fitShape).fits());
        const auto laneOf = [&](const std::string& path) {
            return layout.laneKeyOf(outline.find(path).value_or(rootModule));
        };
        QCOMPARE(laneOf("blk.0"), "0");
        QCOMPARE(laneOf("blk.1.ffn_up_exps"), "disk");
        QCOMPARE(laneOf("blk.1.attn_q"), "0");
    }

    void blocksForDraftingAreNotLoadedButCountAsLayers() {
        const Checkpoint gguf =
            madeUpGguf("other", keysOf(3, 256, 2, 2, 128, {{"nextn_predict_layers", 1}}),
                       ends(256, 512) + blocksOf("blk", 3, [](int) { return attention(256, 256, 256); }));
        const Outline outline = inferModel(gguf, {}).outline;
        const Layout layout(outline, {{"", Placement::gpu(0)}});
        QCOMPARE(outline[outline.dormantParts().at(0)].path, "blk.2");
        QCOMPARE(Fit(layout, desktopWith("t4"), {1, 256}).lanes().at(Lane::gpu(0)).cache, 2 * 256 * 512 * 2);
        VERIFY_CONTAINS(llamaCppArguments(layout, {1, 256}, draftBlocksOf(gguf.metadata)).text, " -ngl 4 ");
    }
};

LAYERLANE_SUITE(LlamaCppPlanTest)

}  // namespace layerlane::test

#include "llama_cpp_plan_test.moc"
