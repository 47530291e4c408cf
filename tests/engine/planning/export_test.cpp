#include <regex>

#include "core/base/module_path.h"
#include "core/plan/exchange/device_map.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/inferred/inferred_model.h"
#include "tests/core/toy_outline.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class ExportTest : public QObject {
    Q_OBJECT

    static ExportedPlan exported(PlanFormat format, const Outline& outline, const Plan& plan,
                                 const std::string& location = "owner/name") {
        const Layout layout(outline, plan);
        return exportPlan(
            format,
            {layout,
             toyMachine({{Lane::gpu(0), gibibyte}, {Lane::gpu(1), mebibyte / 2}, {Lane::cpu(), gibibyte}}),
             {.context = 128},
             {ModelReference::Kind::Hub, location, ""},
             "bfloat16"});
    }

    /// Where accelerate computes a tensor: on its GPU, or else on the map's first.
    static std::string deviceFor(const Json& map, const std::string& tensor) {
        std::vector<Json> covering;
        std::string main = "cpu";
        for (const auto& [key, lane] : map.items()) {
            if (isWithin(tensor, key)) covering.push_back(lane);
            if (main == "cpu" && lane.is_number()) main = dumpJson(lane);
        }
        if (covering.size() != 1) throw Error(concat(covering.size(), " keys cover ", tensor));
        return covering.front().is_number() ? dumpJson(covering.front()) : main;
    }

    /// As llama.cpp reads -ot: the first rule whose pattern is found wins.
    static std::string bufferFor(const std::string& arguments, const std::string& tensor) {
        for (const std::string& rule : split(split(arguments, '\'').at(1), ',')) {
            const std::vector<std::string> sides = split(rule, '=');
            if (std::regex_search(tensor, std::regex(sides.at(0)))) return sides.at(1);
        }
        return "none";
    }

    const Outline tied_ = OpenModel(fixtureModel("smollm2")).outline();
    const Outline gpt2_ = OpenModel(fixtureModel("gpt2")).outline();

    static Outline ggufOutline(const std::function<void(TensorIndex&)>& edit = [](TensorIndex&) {}) {
        LocalFiles files(fixture("checkpoints/gguf"));
        Checkpoint checkpoint = Checkpoint::read(files, "llama.gguf");
        edit(checkpoint.tensors);
        const Json sent = inferModel(checkpoint, {}).toJson();
        return ModelSummary::fromJson(JsonView(sent, "The summary")).outline;
    }

private Q_SLOTS:
    void aChainOfTiesEndsOnOneLaneAndSoDoALayersExperts() {
        // The head's matrix is the embedding's, and its bias is its parent's.
        const Outline roberta = OpenModel(fixtureModel("roberta")).outline();
        std::vector<std::string> notes;
        Json map =
            transformersDeviceMap({roberta, {{"", Placement::cpu()}, {"lm_head", Placement::disk()}}}, notes);
        COMPARE_JSON(map["lm_head.decoder"], "cpu");
        COMPARE_JSON(map["lm_head.bias"], "cpu");

        const Outline mixtral = OpenModel(fixtureModel("mixtral")).outline();
        map = transformersDeviceMap(
            {mixtral, {{"", Placement::cpu()}, {"model.layers.1.mlp.experts.2", Placement::disk()}}}, notes);
        COMPARE_JSON(map["model.layers.1.mlp.experts"], "disk");
        VERIFY_CONTAINS(notes.back(), "experts in one tensor");
    }

    void aGgufModelsRulesPutEachOfItsTensorsWhereThePlanDoes() {
        const Outline outline = ggufOutline([](TensorIndex& tensors) {
            TensorLocation bare = tensors.at("blk.1.attn_norm.weight");
            for (const char* name : {"blk.1.ssm_a", "blk.1.attn_q_norm.weight", "v.blk.0.ln1.weight"}) {
                ++bare.offset;
                tensors[name] = bare;
            }
        });
        std::mt19937 random(5);
        for (int trial = 0; trial < 20; ++trial) {
            Plan plan = randomPlan(outline, {Lane::gpu(0), Lane::gpu(1)}, random);
            for (const char* tied : {"token_embd", "output"}) plan.set(tied, Placement::gpu(0));
            const std::string arguments = exported(PlanFormat::LlamaCpp, outline, plan).text;
            for (const OutlineModule& module : outline.modules()) {
                for (const OutlineTensor& tensor : module.tensors) {
                    const Lane lane = plan.find(module.path)->lane;
                    QCOMPARE(bufferFor(arguments, tensor.storage),
                             lane.isGpu() ? "CUDA" + lane.key() : "CPU");
                }
            }
        }
    }

    void aGgufFilesOwnTextNeverReachesTheShell() {
        const Outline outline = ggufOutline([](TensorIndex& tensors) {
            TensorLocation other = tensors.at("output_norm.weight");
            for (const char* name : {"blk.0.a';echo'.weight", "x,y=$(z).weight"}) {
                ++other.offset;
                tensors[name] = other;
            }
        });
        const ExportedPlan result = exported(PlanFormat::LlamaCpp, outline,
                                             {{"", Placement::gpu(0)}, {"blk.0.attn_q", Placement::cpu()}});
        QCOMPARE(result.text.find_first_of(";$"), std::string::npos);
        QCOMPARE(std::ranges::count(result.text, '\''), 2);
        VERIFY_CONTAINS(join(result.notes, " "), "is not known, so llama.cpp places it");
    }

    void anyPlanBecomesAMapThatTransformersCanRun() {
        std::mt19937 random(11);
        for (int trial = 0; trial < 150; ++trial) {
            const Outline& outline = trial % 2 == 0 ? tied_ : gpt2_;
            Plan plan = randomPlan(outline, {Lane::gpu(trial % 3), Lane::gpu(1), Lane::cpu()}, random);
            for (const ModuleId layer : outline.layers()) {
                if (random() % 2 == 0)
                    plan.assign(outline[layer].path,
                                Placement::gpu(static_cast<int>(random() % 2) * (trial % 3)));
            }
            const Json map = parseJson(exported(PlanFormat::Accelerate, outline, plan).text, "map");
            const Layout loaded(outline, planFromDeviceMap(JsonView(map, "map"), outline));
            QCOMPARE(loaded[outline.layers().front()].lane, loaded[outline.layers().back()].lane);

            std::string before = deviceFor(map, outline[outline.layers().front()].path);
            for (const ModuleId layer : outline.layers()) {
                std::set<std::string> devices;
                for (const ModuleId id : outline.subtree(layer)) {
                    for (const OutlineTensor& tensor : outline[id].tensors)
                        devices.insert(deviceFor(map, tensor.name));
                }
                QCOMPARE(devices.size(), 1);
                // Nothing moves the residual into a block that has no key of its own.
                if (!loaded.laneOf(layer)) QCOMPARE(*devices.begin(), before);
                if (!outline[layer].demands.gathersRows) before = *devices.begin();
            }
        }
    }

    void whatAMapCannotSayIsNoted() {
        const auto notesOn = [&](const Plan& plan) {
            return join(exported(PlanFormat::Accelerate, gpt2_, plan).notes, "\n");
        };
        QCOMPARE(notesOn({{"", Placement::gpu(0)}, {"transformer.h.1.mlp", Placement::disk(Lane::gpu(0))}}),
                 "");
        VERIFY_CONTAINS(notesOn({{"", Placement::gpu(0)}, {"transformer.h.1.mlp", Placement::gpu(1)}}),
                        "all of 'transformer.h.1' is offloaded");
        VERIFY_CONTAINS(notesOn({{"", Placement::cpu()}, {"lm_head", Placement::disk()}}),
                        "'transformer.wte' and 'lm_head' are on CPU");
        VERIFY_CONTAINS(notesOn({{"", Placement::disk()}}), "'transformer.ln_f' is on the CPU");
        VERIFY_CONTAINS(notesOn({{"", Placement::cpu()}, {"transformer.h.0", Placement::gpu(0)}}),
                        "cannot say where offloaded modules run");
        VERIFY_CONTAINS(notesOn({{"", {Lane::cpu(), Lane::cpu(), Precision::Int8}}}), "no stored precision");
    }

    void aMapThatOnlyFitsOurWayIsNoted() {
        const Outline outline = outlineFor({{"model_type", "gpt2"}});
        const ExportedPlan result =
            exported(PlanFormat::Accelerate, outline,
                     {{"", Placement::cpu()}, {"transformer.ln_f", Placement::gpu(1)}});
        VERIFY_CONTAINS(result.notes.back(), "As accelerate runs it, the map does not fit. GPU 1 needs");
    }

    void llamaCppGetsEachTensorsBuffer() {
        const Plan plan{{"", Placement::gpu(0)},
                        {"model.layers.0", Placement::disk()},
                        {"model.layers.1", Placement::cpu()},
                        {"model.layers.2", Placement::gpu(1)},
                        {"model.layers.11.self_attn.k_proj", Placement::cpu()}};
        const ExportedPlan result = exported(PlanFormat::LlamaCpp, tied_, plan);
        VERIFY_CONTAINS(result.text, "--fit off -c 128 -ngl 11 -dev CUDA1,CUDA0 -ts 1,10 -ot '");
        for (const auto& [tensor, buffer] :
             std::map<std::string, std::string>{{"blk.0.ffn_up.weight", "CPU"},
                                                {"blk.1.attn_q.weight", "CPU"},
                                                {"blk.2.attn_norm.weight", "CUDA1"},
                                                {"blk.10.attn_k.weight", "CUDA0"},
                                                {"blk.11.attn_k.weight", "CPU"},
                                                {"blk.11.attn_output.weight", "CUDA0"},
                                                {"token_embd.weight", "CUDA0"},
                                                {"output_norm.weight", "CUDA0"}}) {
            QCOMPARE(bufferFor(result.text, tensor), buffer);
        }
        VERIFY_CONTAINS(join(result.notes, "\n"), "no disk lane");
        VERIFY_CONTAINS(exported(PlanFormat::LlamaCpp, gpt2_,
                                 {{"", Placement::gpu(0)}, {"transformer.h.1.mlp", Placement::gpu(1)}})
                            .text,
                        "-dev CUDA0,CUDA1 -ts 3,0 ");
        QCOMPARE(exported(PlanFormat::LlamaCpp, gpt2_, {{"", Placement::cpu()}}).text,
                 "--fit off -c 128 -ngl 0\n");
        VERIFY_CONTAINS(join(exported(PlanFormat::LlamaCpp, gpt2_,
                                      {{"", Placement::cpu()}, {"transformer.h.0", Placement::gpu(0)}})
                                 .notes,
                             ""),
                        "the KV cache of 'transformer.h.1'");
    }

    void namesStayText() {
        const std::string name = "=cmd|'x\",\n$(y)";
        const Outline outline({{},
                               {.path = name,
                                .className = "@Odd",
                                .tensors = {{name + ".weight", {4}, "float32", 16, name + ".weight"}}},
                               {.path = "b", .tensors = {{"b.weight", {4}, "float32", 16, "b.weight"}}}});
        const Plan plan{{name, Placement::gpu(0)}, {"b", Placement::cpu()}};
        VERIFY_CONTAINS(exported(PlanFormat::Csv, outline, plan).text,
                        "\r\n\"'=cmd|'x\"\",\n$(y)\",'@Odd,0,0,float32,16,");
        const std::string python = exported(PlanFormat::Python, outline, plan, "C:\\a\"b").text;
        VERIFY_CONTAINS(python, "\"=cmd|'x\\\",\\n$(y)\": 0");
        VERIFY_CONTAINS(python, "\"C:\\\\a\\\"b\",\n    dtype=torch.bfloat16");
        const ExportedPlan arguments = exported(PlanFormat::LlamaCpp, outline, plan);
        QVERIFY(arguments.text.find("cmd") == std::string::npos &&
                arguments.text.find("''") == std::string::npos);
        VERIFY_CONTAINS(join(arguments.notes, ""), "is not known");
    }
};

LAYERLANE_SUITE(ExportTest)

}  // namespace layerlane::test

#include "export_test.moc"
