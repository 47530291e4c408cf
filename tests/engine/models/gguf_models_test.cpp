#include <random>
#include <regex>

#include "core/base/module_path.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/engine.h"
#include "core/engine/run/verify.h"
#include "core/plan/cost/fit.h"
#include "core/plan/exchange/device_map.h"
#include "core/plan/exchange/export_plan.h"
#include "core/report/view/relinking.h"
#include "tests/core/toy_outline.h"
#include "tests/engine/command_line.h"
#include "tests/engine/support.h"
#include "tests/support/fake_hub.h"

namespace layerlane::test {

/// The models and transformers' answers are from tests/reference/make_gguf_models.py.
class GgufModelsTest : public GpuSuite {
    Q_OBJECT

    static void addRows() {
        // clang-format off
        addModelRows({"llama", "llama_linear", "llama3", "llama_yarn", "llama_k", "mistral", "mixtral",
                      "mixtral_apart", "qwen2", "qwen3", "qwen3moe", "qwen3moe_nvfp4", "gemma2", "gemma3",
                      "phi3", "phi3_long", "gpt2", "gptneox", "gptneox_serial", "qwen3vl", "qwen3vlmoe",
                      "mistral3", "qwen35", "qwen35moe", "qwen3next", "gpt_oss", "gemma4_moe",
                      "gemma4_sharing", "deepseek2", "deepseek2_early", "deepseek2_glm", "deepseek32",
                      "glm_dsa", "glm4moe", "minimax", "smollm3", "llama4", "nemotron_h",
                      "nemotron_h_moe", "ministral3", "deepseek4", "qwen4exp", "glm5_next"});
        // clang-format on
    }

    static std::filesystem::path fileOf(const std::string& name) {
        return fixture(concat("gguf/models/", name, name == "llama3" ? "-00002-of-00002" : "", ".gguf"));
    }
    static ModelReference modelAt(const std::filesystem::path& path, const std::string& dtype = "") {
        return {ModelReference::Kind::Path, utf8(path), dtype};
    }
    static ModelReference gguf(const std::string& name, const std::string& dtype = "") {
        return modelAt(fileOf(name), dtype);
    }

    static at::Tensor expected(const std::string& name) {
        return readTensor(readSafetensors(fixture("gguf/models/expected.safetensors")).at(name));
    }
    static RunInputs wholePrompt() { return {expected("input_ids"), {}, 0, true}; }
    static RunInputs fiveSteps() { return {expected("input_ids"), {}, 5}; }

    /// A copy with the first `from` replaced by a text of the same length.
    static ModelReference patched(const std::string& name, const std::filesystem::path& folder,
                                  const std::string& from, const std::string& to) {
        std::string bytes = bytesOfFile(fileOf(name));
        AtomicFile copy(folder / "patched.gguf");
        copy.write(bytes.replace(bytes.find(from), from.size(), to));
        copy.commit();
        return modelAt(folder / "patched.gguf");
    }

    const Plan onCpu_{{"", Placement::cpu()}};

private Q_SLOTS:
    void theExactPathMatchesTransformers_data() { addRows(); }
    void theExactPathMatchesTransformers() {
        QFETCH(const std::string, name);
        const Warnings warnings;
        OpenModel model(gguf(name, "float32"));
        QCOMPARE(model.summary().whyItCannotRun, "");
        QCOMPARE(warnings.text, "");
        model.setExactProducts(true);
        // transformers was given no stop tokens, and one of the files has some.
        at::Tensor steps = expected(name + ".step_logits");
        for (int64_t step = 0; step < steps.size(1); ++step) {
            if (std::ranges::count(model.stopTokens(), steps[0][step].argmax().item<int64_t>()) > 0)
                steps = steps.slice(1, 0, step + 1);
        }
        for (const Placement& place : {Placement::cpu(), Placement::disk(), onGpu(0)}) {
            const Plan plan{{"", place}};
            VERIFY_CLOSE(generate(model, plan, wholePrompt()).logits, expected(name + ".logits"), 1e-4);
            VERIFY_CLOSE(generate(model, plan, fiveSteps()).logits, steps, 1e-4);
            VERIFY_CLOSE(generate(model, plan, {expected("input_ids").slice(1, 0, 6)}).logits,
                         expected(name + ".short_logits"), 1e-4);
        }
    }

    void placementNeverChangesTheAnswer_data() { addRows(); }
    void placementNeverChangesTheAnswer() {
        QFETCH(const std::string, name);
        std::mt19937 random(4);
        for (const std::string dtype : {"float32", "bfloat16"}) {
            OpenModel model(gguf(name, dtype));
            for (const std::vector<Lane>& devices :
                 {std::vector{Lane::cpu()}, std::vector{gpuLane(0), gpuLane(1)}}) {
                const Generated plain = generate(model, {{"", {devices[0], devices[0]}}}, fiveSteps());
                for (int trial = 0; trial < 2; ++trial) {
                    const Plan plan = randomPlan(model.outline(), devices, random);
                    QVERIFY(generate(model, plan, fiveSteps()).logits.equal(plain.logits));
                }
            }
        }
    }

    void verifyPassesAndTheFitHolds_data() { addRows(); }
    void verifyPassesAndTheFitHolds() {
        QFETCH(const std::string, name);
        std::mt19937 random(5);
        // Noise as large as the rounding of inputs moves these two models' logits past Verify's tolerance in
        // transformers too, so they are verified without any.
        const bool isSensitive = name == "deepseek2" || name == "qwen4exp";
        OpenModel model(gguf(name, isSensitive ? "float32" : ""));
        model.setExactProducts(isSensitive);
        const Machine machine = detectMachine().with(gpuSettings());
        const Plan plan = randomPlan(model.outline(), {Lane::cpu(), gpuLane(0)}, random);
        const Fit fit(Layout(model.outline(), plan), machine, fiveSteps().shape());
        for (const auto& [lane, peak] : generate(model, plan, fiveSteps()).result.peakBytes)
            QCOMPARE_LE(peak, fit.lanes().at(lane).total());
        const Verdict verdict = verifyPlan(model, fiveSteps(), machine);
        QVERIFY2(verdict.kind != Verdict::Kind::Different, verdict.describe().c_str());
    }

    void itHasAFoldersModulesAndKeepsItsMatricesPacked() {
        const auto pathsOf = [](const OpenModel& model) {
            std::string paths;
            for (const OutlineModule& module : model.outline().modules()) paths += module.path + " ";
            return paths;
        };
        for (const auto& [name, folder] :
             {std::pair{"llama", "llama"}, std::pair{"gemma3", "gemma3"}, std::pair{"gptneox", "gpt_neox"}})
            QCOMPARE(pathsOf(OpenModel(gguf(name))), pathsOf(OpenModel(fixtureModel(folder))));

        for (const char* name : {"mixtral", "llama_k", "gpt2"}) {
            int64_t stored = 0;
            for (const auto& [tensor, place] : readCheckpoint(fileOf(name))) stored += place.bytes;
            QCOMPARE(OpenModel(gguf(name, "float32")).outline()[rootModule].bytes, stored);
        }
        const OpenModel mixed(gguf("llama_k"));
        QCOMPARE(mixed.outline().tiedGroups().size(), 1);
        QCOMPARE(mixed.summary().dtype, "bfloat16");
        QVERIFY(mixed.summary().quantisation.starts_with("Q6_K, "));
        QCOMPARE(OpenModel(gguf("llama_linear")).summary().dtype, "float32");
        QCOMPARE(OpenModel(gguf("mixtral")).outline().mixtures().at(1).size(), 3);
    }

    void nothingBesideItCounts() {
        const TemporaryFolder folder;
        std::filesystem::copy(fileOf("llama_linear"), folder.path() / "x.gguf");
        writeTextFile(folder.path() / "config.json", "not even JSON");
        writeTextFile(folder.path() / "generation_config.json", R"({"eos_token_id": 5, "max_time": 1})");
        writeTextFile(folder.path() / "mmproj-x-f16.gguf", "never read");
        for (const std::filesystem::path& path : {folder.path(), folder.path() / "x.gguf"}) {
            OpenModel model(modelAt(path));
            QCOMPARE(model.stopTokens(), (std::vector<int64_t>{0, 52}));
            VERIFY_CONTAINS(join(model.summary().unknowns, " "), "'mmproj-x-f16.gguf' lies beside it");
            const RunInputs inputs =
                firstBatchOf(model, {.inputIds = {7, 31, 4, 48, 15, 26}, .maxNewTokens = 1});
            VERIFY_CLOSE(generate(model, onCpu_, inputs).logits, expected("llama_linear.short_logits"), 1e-4);
        }
    }

    void itsOwnTokenizerAndTemplateAreUsed() {
        const TemporaryFolder folder;
        const std::string file = utf8(folder.path() / "x.gguf");
        std::filesystem::copy(fileOf("llama_linear"), folder.path() / "x.gguf");
        writeTextFile(folder.path() / "tokenizer.json", "not even JSON");
        const auto answerOf = [](const QStringList& words) {
            const auto run = CommandLine(words).finish();
            return run.status == 0 ? parseJson(run.output, "") : Json(run.errors);
        };
        // The vocabulary ends with a space, "ab" and "<|im_end|>".
        const Json ids{{"token_ids", {51, 50, 51, 52}}};
        COMPARE_JSON(answerOf({"tokenize", file.c_str(), "--json", "--prompt", "ab ab<|im_end|>"}), ids);
        const Json run =
            answerOf({"run", file.c_str(), "--json", "--prompt", "ab ab", "--max-new-tokens", "0"});
        QVERIFY2(run.is_object(), dumpJson(run).c_str());
        COMPARE_JSON(run["token_ids"], Json({51, 50, 51}));
        COMPARE_JSON(run["text"], "ab ab");
        QVERIFY(OpenModel(gguf("llama_linear")).outline().tokenizerMemory().held > 0);

        const std::string chatty = utf8(fixture("tokenizers/scored_pairs.gguf"));
        COMPARE_JSON(answerOf({"tokenize", chatty.c_str(), "--json", "--chat", "--prompt", "Hi"}),
                     answerOf({"tokenize", chatty.c_str(), "--json", "--prompt",
                               "<|im_start|>user\nHi</s><|im_start|>assistant\n"}));
    }

    void aFileThatCannotRunSaysWhyAndStillHasATree() {
        const TemporaryFolder folder;
        const auto why = [&](const std::string& name, const std::string& from, const std::string& to) {
            const OpenModel model(patched(name, folder.path(), from, to));
            return model.outline().naming() == Naming::Gguf ? model.summary().whyItCannotRun : "It runs.";
        };
        VERIFY_CONTAINS(why("qwen2", "qwen2.rope.freq_base", "qwen2.rope.freq_bass"),
                        "'qwen2.rope.freq_bass'");
        VERIFY_CONTAINS(why("qwen2", "blk.0.attn_k.bias", "blk.1.attn_k.bias"),
                        "has no tensor for 'model.layers.0.self_attn.k_proj.bias'");
        VERIFY_CONTAINS(why("llama", "blk.0.ffn_down.bias", "blk.2.ffn_down.bias"),
                        "holds 'blk.0.ffn_gate.bias', which is not built in for LlamaForCausalLM");
        const std::string key = std::string("qwen2.feed_forward_length\4\0\0\0", 29);
        VERIFY_CONTAINS(why("qwen2", key + '\x20', key + '\x40'),
                        "'blk.0.ffn_gate.weight' with shape [32, 32], but its keys call for [64, 32]");
    }

    void anAdapterAppliesAsInPeftOrIsRefused() {
        ModelReference reference = gguf("llama", "float32");
        reference.adapter = {AdapterChoice::Kind::Path, utf8(fixture("gguf/models/adapter"))};
        OpenModel model(reference);
        model.setExactProducts(true);
        VERIFY_CLOSE(generate(model, onCpu_, wholePrompt()).logits, expected("adapter.logits"), 1e-4);
        reference.adapter.location = utf8(fixture("adapters/own_head"));
        VERIFY_CONTAINS(OpenModel(reference).summary().whyItCannotRun, "cannot be applied to a GGUF");
    }

    void fusingAndExportsForTransformersAreRefused() {
        OpenModel model(gguf("llama"));
        VERIFY_THROWS(InputError, "A GGUF cannot be fused", model.fuse());
        const Layout layout(model.outline(), onCpu_);
        const Machine machine = toyMachine({{Lane::cpu(), gibibyte}});
        for (const PlanFormat format : {PlanFormat::Accelerate, PlanFormat::Python})
            VERIFY_THROWS(
                InputError, "Export to llama.cpp",
                exportPlan(format,
                           {.layout = layout, .machine = machine, .modelFormat = model.summary().format}));
    }

    /// A map puts one of the file's own modules on a GPU, and the rules for llama.cpp must move just that.
    void ggufsNamesComeBackOutOfAMapAsTheyWentIn() {
        for (const char* name : {"llama", "mixtral", "gemma3", "phi3", "gpt2", "gptneox"}) {
            const OpenModel model(gguf(name));
            const TensorIndex stored = readCheckpoint(fileOf(name));
            for (const auto& [moved, place] : stored) {
                const std::string module(parentPath(moved));
                if (module == "token_embd" && !stored.contains("output.weight")) continue;
                const Plan plan = readDeviceMap(dumpJson({{"", "cpu"}, {module, 0}}), "map", model.outline());
                const ExportedPlan exported = llamaCppArguments({model.outline(), plan}, {1, 16});
                std::vector<std::pair<std::regex, std::string>> rules;
                for (const std::string& rule : split(split(exported.text, '\'').at(1), ','))
                    rules.emplace_back(split(rule, '=').at(0), split(rule, '=').at(1));
                for (const auto& entry : stored) {
                    const auto rule = std::ranges::find_if(
                        rules, [&](const auto& each) { return std::regex_search(entry.first, each.first); });
                    // llama.cpp keeps a table in RAM unasked.
                    QVERIFY2(rule != rules.end() || entry.first.ends_with("_embd.weight"),
                             entry.first.c_str());
                    QCOMPARE(entry.first + (rule != rules.end() ? rule->second : "CPU"),
                             entry.first + (parentPath(entry.first) == module ? "CUDA0" : "CPU"));
                }
            }
        }
    }

    void aJoinedNameStandsForTheModulesThatItsBlockHas() {
        const OpenModel model(gguf("qwen3next"));
        const Plan plan = readDeviceMap(R"({"": "cpu", "blk.0.attn_qkv": "disk", "blk.1.attn_qkv": "disk"})",
                                        "map", model.outline());
        Plan same = onCpu_;
        for (const char* path :
             {"0.linear_attn.in_proj_qkv", "1.self_attn.q_proj", "1.self_attn.k_proj", "1.self_attn.v_proj"})
            same.set(concat("model.layers.", path), Placement::disk());
        COMPARE_JSON(planToJson(plan), planToJson(same));
    }

    void aProjectWithGgufsNamesOpensWhole() {
        const std::filesystem::path file = fixture("projects/version-1-gguf.layerlane");
        Project project = Project::load(file);
        const OpenModel model(project.model);
        QCOMPARE(adaptPlans(project, model.outline()), "");
        Plan same{{"model.embed_tokens", Placement::disk()},
                  {"model.layers", Placement::cpu()},
                  {"model.layers.0.self_attn.q_proj", Placement::disk()},
                  {"model.layers.0.mlp.gate", {Lane::cpu(), Lane::cpu(), Precision::Int8}},
                  {"model.layers.1.mlp.experts", Placement::disk()},
                  {"model.norm", Placement::cpu()},
                  {"lm_head", Placement::disk()}};
        for (int expert = 0; expert < 3; ++expert)
            same.set(concat("model.layers.0.mlp.experts.", expert, ".down_proj"), Placement::disk());
        COMPARE_JSON(planToJson(project.active().plan), planToJson(same));

        const CommandLine::Outcome run =
            CommandLine({"run", utf8(file).c_str(), "--input-ids", "1,2", "--max-new-tokens", "1"}).finish();
        QVERIFY2(run.status == 0, run.errors.c_str());

        // Llama 3's factors were a module then.
        project.active().plan = {{"", Placement::cpu()}, {"rope_freqs", Placement::disk()}};
        QCOMPARE(adaptPlans(project, OpenModel(gguf("llama3")).outline()), "");
    }

    void onTheHubOnlyWhatCanRunIsDownloaded() {
        const TemporaryFolder cache;
        FakeHub hub;
        for (const char* part : {"llama3-00001-of-00002.gguf", "llama3-00002-of-00002.gguf"})
            hub.files[part] = QByteArray::fromStdString(bytesOfFile(fixture("gguf/models") / part));
        hub.files["mmproj-F16.gguf"] = "never read";
        hub.files["config.json"] = R"({"model_type": "gpt2"})";
        const ScopedVariables variables(
            {{"HF_ENDPOINT", hub.endpoint()}, {"HF_HUB_CACHE", utf8(cache.path())}, {"HF_HUB_OFFLINE", "0"}});
        const auto open = [](const char* location, Download download) {
            return FakeHub::serveDuring([&] {
                return std::make_unique<OpenModel>(
                    ModelReference{ModelReference::Kind::Hub, location, "float32"}, Progress(), download);
            });
        };
        const auto cachedFiles = [&] {
            return std::ranges::count_if(
                std::filesystem::recursive_directory_iterator(cache.path()),
                [](const auto& entry) { return entry.path().extension() == ".gguf"; });
        };
        const auto planned = open("a/b", Download::Nothing);
        QVERIFY(planned->awaitsDownload());
        VERIFY_CONTAINS(join(planned->summary().unknowns, " "), "'mmproj-F16.gguf'");
        hub.files["other/odd.gguf"] =
            QByteArray::fromStdString(bytesOfFile(fileOf("qwen2"))).replace("freq_base", "freq_bass");
        VERIFY_CONTAINS(open("a/b:other/odd.gguf", Download::WhatCanRun)->summary().whyItCannotRun,
                        "freq_bass");
        QCOMPARE(cachedFiles(), 0);
        hub.files.erase("other/odd.gguf");

        const auto model = open("a/b", Download::WhatCanRun);
        QCOMPARE(cachedFiles(), 2);
        QCOMPARE(model->outline()[rootModule].bytes, planned->outline()[rootModule].bytes);
        model->setExactProducts(true);
        VERIFY_CLOSE(generate(*model, onCpu_, wholePrompt()).logits, expected("llama3.logits"), 1e-4);
    }
};

LAYERLANE_SUITE(GgufModelsTest)

}  // namespace layerlane::test

#include "gguf_models_test.moc"
