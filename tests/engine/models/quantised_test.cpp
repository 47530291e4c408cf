#include <QCryptographicHash>

#include "core/base/encoding_layout.h"
#include "core/base/module_path.h"
#include "core/base/platform/json_file.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/check/seeded_model.h"
#include "core/engine/pretrained.h"
#include "core/nn/dtypes.h"
#include "core/plan/cost/fit.h"
#include "core/plan/exchange/export_plan.h"
#include "tests/core/toy_outline.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// The models that tests/reference/make_quantised.py writes, each with its format's own library.
class QuantisedTest : public GpuSuite {
    Q_OBJECT

    using Tensors = std::map<std::string, at::Tensor>;

    static constexpr const char* downProjection = "model.layers.0.mlp.down_proj";

    static void addFormatRows() {
        addModelRows({"gptq_act_order", "gptq_8_bits", "gptq_v2_dynamic", "auto_round", "awq", "awq_mixtral",
                      "compressed_act_order", "compressed_integers", "compressed_fp8", "compressed_nvfp4",
                      "compressed_mxfp4", "nf4", "fp4", "nf4_nested", "nf4_bert", "modelopt_nvfp4",
                      "modelopt_mixed"});
    }

    static std::filesystem::path folderOf(const std::string& name) { return fixture("quantised/" + name); }

    static ModelReference modelAt(const std::filesystem::path& folder, const std::string& dtype = "float32") {
        return {ModelReference::Kind::Path, utf8(folder), dtype};
    }

    static at::Tensor recorded(const std::string& name) {
        return readTensor(readSafetensors(fixture("quantised/logits.safetensors")).at(name));
    }

    static at::Tensor logitsOf(OpenModel& model, const Plan& plan, int64_t tokens = 14) {
        return generate(model, plan, {recorded("input_ids").slice(1, 0, tokens), {}, 0, true}).logits;
    }

    static Tensors tensorsIn(const std::filesystem::path& folder) {
        Tensors tensors;
        for (const auto& [name, location] : readSafetensors(folder / "model.safetensors"))
            tensors[name] = readTensor(location);
        return tensors;
    }

    static bool areIdentical(const at::Tensor& a, const at::Tensor& b) {
        return a.scalar_type() == b.scalar_type() && a.sizes() == b.sizes() &&
               a.reshape(-1).view(at::kByte).equal(b.reshape(-1).view(at::kByte));
    }

    /// Copies a model into `folder`, with its tensors changed.
    static ModelReference changedCopy(const std::string& name, const TemporaryFolder& folder,
                                      const std::function<void(Tensors&)>& change) {
        writeTextFile(folder.path() / "config.json", bytesOfFile(folderOf(name) / "config.json"));
        Tensors tensors = tensorsIn(folderOf(name));
        change(tensors);
        saveTensors(folder.path() / "model.safetensors", {tensors.begin(), tensors.end()});
        return modelAt(folder.path());
    }

    /// By module path.
    static std::map<std::string, const OutlineTensor*> quantisedMatrices(const Outline& outline) {
        std::map<std::string, const OutlineTensor*> matrices;
        for (const OutlineModule& module : outline.modules()) {
            if (!module.tensors.empty() && module.tensors.front().encoding)
                matrices[module.path] = &module.tensors.front();
        }
        return matrices;
    }

    /// Writes the model with every weight decoded.
    static void writeDecodedTwin(OpenModel& model, const std::filesystem::path& folder, Json config) {
        Tensors plain;
        for (const OutlineModule& module : model.outline().modules()) {
            for (const OutlineTensor& tensor : module.tensors)
                plain[tensor.name] = model.weights()->read(tensor.name);
        }
        createFolder(folder);
        saveTensors(folder / "model.safetensors", {plain.begin(), plain.end()});
        config.erase("quantization_config");
        writeTextFile(folder / "config.json", dumpJson(config));
    }

private Q_SLOTS:
    void matricesDecodeExactlyAsInTheirLibrary_data() { addFormatRows(); }
    void matricesDecodeExactlyAsInTheirLibrary() {
        QFETCH(const std::string, name);
        const OpenModel model(modelAt(folderOf(name)));
        std::map<std::string, std::string> byStoredName;
        for (const auto& [path, matrix] : quantisedMatrices(model.outline()))
            byStoredName[model.module().traits().names.asStored(path)] = matrix->name;
        QCryptographicHash hash(QCryptographicHash::Sha256);
        for (const auto& [stored, tensor] : byStoredName) {
            // Adding zero makes both zeros the same bytes.
            const at::Tensor decoded = (model.weights()->read(tensor) + 0.0).contiguous();
            hash.addData(
                {static_cast<const char*>(decoded.data_ptr()), static_cast<qsizetype>(decoded.nbytes())});
        }
        COMPARE_JSON(hash.result().toHex().toStdString(), readJsonFile(folderOf("digests.json"))[name]);
    }

    void logitsAreTransformersOnEveryLane_data() { addFormatRows(); }
    void logitsAreTransformersOnEveryLane() {
        QFETCH(const std::string, name);
        const Warnings warnings;
        OpenModel model(modelAt(folderOf(name)));
        model.setExactProducts(name == "compressed_mxfp4");
        std::mt19937 random(1);
        for (const int64_t tokens : {14, 1}) {
            // An encoder's answer depends on all of its input.
            if (tokens == 1 && !model.module().traits().isDecoder) continue;
            for (const Lane device : {Lane::cpu(), Lane::gpu(0)}) {
                const at::Tensor resident = logitsOf(model, {{"", Placement::on(device, {})}}, tokens);
                const at::Tensor expected = tokens == 1 ? recorded(name).slice(1, 0, 1) : recorded(name);
                VERIFY_CLOSE(resident.flatten(), expected.flatten(), 1e-4);
                QVERIFY(logitsOf(model, {{"", Placement::disk(device)}}, tokens).equal(resident));
                QVERIFY(
                    logitsOf(model, randomPlan(model.outline(), {device}, random), tokens).equal(resident));
            }
        }
        QCOMPARE(warnings.text, "");
    }

    void aConfigAloneHasTheSizeOfItsFile_data() {
        addFormatRows();
        QTest::newRow("gptq_3_bits") << std::string("gptq_3_bits");
    }
    void aConfigAloneHasTheSizeOfItsFile() {
        QFETCH(const std::string, name);
        int64_t stored = 0;
        for (const auto& [tensor, location] : readSafetensors(folderOf(name) / "model.safetensors")) {
            const bool isNote = tensor.ends_with("weight_shape") ||
                                tensor.find(".quant_state.") != std::string::npos ||
                                (lastSegment(tensor).starts_with("input_") && tensor.ends_with("scale"));
            stored += isNote ? 0 : location.bytes;
        }
        const TemporaryFolder folder;
        std::filesystem::copy(folderOf(name), folder.path());
        std::filesystem::remove(folder.path() / "model.safetensors");
        const OpenModel planned(modelAt(folder.path(), ""));
        QVERIFY(!planned.summary().quantisation.empty());
        // Side planes start at multiples of four bytes.
        const int64_t padding = planned.outline()[rootModule].bytes - stored;
        QVERIFY2(padding >= 0 && padding < (name == "nf4_nested" ? 4 * 7 : 1), concat(padding).c_str());
        if (name == "gptq_3_bits") return;
        const OpenModel whole(modelAt(folderOf(name), ""));
        QCOMPARE(whole.summary().quantisation, planned.summary().quantisation);
        for (ModuleId id = 0; id < whole.outline().size(); ++id)
            QCOMPARE(whole.outline()[id].bytes, planned.outline()[id].bytes);
    }

    void savingKeepsEveryPlaneAndNote_data() { addFormatRows(); }
    void savingKeepsEveryPlaneAndNote() {
        QFETCH(const std::string, name);
        const Tensors original = tensorsIn(folderOf(name));
        const OpenModel model(modelAt(folderOf(name)));
        std::set<std::string> quantised;
        for (const auto& [path, matrix] : quantisedMatrices(model.outline()))
            quantised.insert(model.module().traits().names.asStored(path));
        for (const std::string dtype : {"", "float32"}) {
            const TemporaryFolder folder;
            model.save({.folder = folder.path(), .dtype = dtype});
            const Tensors saved = tensorsIn(folder.path());
            QCOMPARE(saved.size(), original.size());
            for (const auto& [key, tensor] : original) {
                const bool isPlane =
                    !key.ends_with(".bias") &&
                    std::ranges::any_of(quantised, [&tensorName = key](const std::string& path) {
                        return isWithin(tensorName, path);
                    });
                QVERIFY2(
                    areIdentical(saved.at(key), isPlane || dtype.empty() ? tensor : tensor.to(at::kFloat)),
                    key.c_str());
            }
            QCOMPARE(OpenModel(modelAt(folder.path())).summary().quantisation, model.summary().quantisation);
        }
    }

    void largeMatricesStaySmallAndWithinWhatIsPredicted_data() {
        addModelRows({R"({"load_in_8bit": true})", R"({"quant_method": "fp8"})", R"({"quant_algo": "NVFP4"})",
                      R"({"quant_method": "gptq", "group_size": 32})",
                      R"({"quant_method": "awq", "group_size": 32})",
                      R"({"quant_method": "compressed-tensors", "format": "pack-quantized", "config_groups":
                          {"a": {"targets": ["Linear"], "weights":
                                 {"num_bits": 4, "group_size": 32, "symmetric": false, "actorder": "group"}}}})"});
    }
    void largeMatricesStaySmallAndWithinWhatIsPredicted() {
        SIMULATED_ONLY();
        QFETCH(const std::string, name);
        // Its matrices have several slices, and FP8's blocks straddle those.
        const Json config = {{"model_type", "llama"},
                             {"vocab_size", 16},
                             {"hidden_size", 224},
                             {"intermediate_size", 12000},
                             {"num_hidden_layers", 1},
                             {"num_attention_heads", 2},
                             {"quantization_config", parseJson(name, "the row")}};
        const TemporaryFolder folder;
        check::writeSeededModel(config, "float32", folder.path(), {});
        const auto stored =
            static_cast<int64_t>(std::filesystem::file_size(folder.path() / "model.safetensors"));
        {
            OpenModel model(modelAt(folder.path()));
            writeDecodedTwin(model, folder.path() / "plain", config);
            OpenModel twin(modelAt(folder.path() / "plain"));
            const at::Tensor resident = logitsOf(model, {{"", Placement::cpu()}});
            VERIFY_CLOSE(resident, logitsOf(twin, {{"", Placement::cpu()}}), 1e-4);
            QVERIFY(logitsOf(model, {{"", Placement::disk()}}).equal(resident));
        }
        for (const Placement& placement :
             {Placement::cpu(), Placement::disk(), Placement::gpu(0), Placement::cpu(Lane::gpu(0))}) {
            OpenModel model(modelAt(folder.path(), placement.lane.isCpu() ? "bfloat16" : "float32"));
            const Plan plan{{"", placement}};
            const RunInputs inputs{recorded("input_ids"), {}, 2};
            const int64_t before = bytesOn(cpuDevice);
            auto peaks = generate(model, plan, inputs).result.peakBytes;
            peaks[Lane::cpu()] -= before;
            const Fit fit(Layout(model.outline(), plan),
                          toyMachine({{Lane::gpu(0), gibibyte}, {Lane::cpu(), gibibyte}}), inputs.shape());
            QCOMPARE_LE(peaks.at(placement.runsOn), fit.peaks().at(placement.runsOn));
            // What is streamed has staging buffers beside it.
            if (placement.isStreamed()) continue;
            QCOMPARE_LT(bytesOn(deviceOf(placement.lane)) - (placement.lane.isCpu() ? before : 0),
                        stored + stored / 100);
        }
    }

    void everyFamilyRunsQuantised_data() {
        addModelRows({"opt_350m", "gpt_neox", "gptj", "gemma3", "phi3", "qwen3_moe", "bert", "distilbert",
                      "vit", "flan_t5", "whisper"});
    }
    void everyFamilyRunsQuantised() {
        QFETCH(const std::string, name);
        const TemporaryFolder parent;
        const auto folder = copyOfModel(name, parent.path());
        std::filesystem::copy(folder, parent.path() / "plain");
        Json config = readJsonFile(folder / "config.json");
        config["quantization_config"] = {{"quant_method", "fp8"}, {"weight_block_size", {8, 8}}};
        check::writeSeededModel(config, "float32", folder, {});
        OpenModel model(modelAt(folder));
        QVERIFY(quantisedMatrices(model.outline()).size() > 3);
        writeDecodedTwin(model, parent.path() / "plain", config);
        OpenModel twin(modelAt(parent.path() / "plain"));
        VERIFY_CLOSE(generate(model, {{"", Placement::disk()}}, fixtureInputs(model, name)).logits,
                     generate(twin, {{"", Placement::cpu()}}, fixtureInputs(twin, name)).logits, 1e-4);
    }

    void aPlainLinearLoadsAndSavesAnyOfThem() {
        class Head final : public Module {
        public:
            Head() : Module("Head"), linear_(add<Linear>("lm_head", 32, 32, LinearOptions{.bias = false})) {}

        private:
            Value forward(Arguments& arguments) override { return linear_(arguments.tensor(0)); }

            Module& linear_;
        };
        for (const char* name : {"gptq_v2_dynamic", "compressed_integers", "nf4", "modelopt_mixed"}) {
            const Warnings ofTheOtherLayers;
            const at::Tensor decoded = OpenModel(modelAt(folderOf(name))).weights()->read("lm_head.weight");
            const Tensors original = tensorsIn(folderOf(name));
            for (const Placement& placement : {Placement::cpu(), Placement::disk()}) {
                const BuildScope empty = BuildScope::empty();
                Head head;
                const Dispatcher dispatcher = loadAndDispatch(head, folderOf(name), {{"", placement}});
                QVERIFY(head.weight("lm_head.weight").encoding());
                VERIFY_CLOSE(head(at::eye(32)), decoded.t(), 1e-6);
                const TemporaryFolder folder;
                saveWeights(head, {folder.path()});
                const Tensors saved = tensorsIn(folder.path());
                QVERIFY(saved.size() > 2);
                for (const auto& [key, tensor] : saved)
                    QVERIFY2(areIdentical(tensor, original.at(key)), key.c_str());
            }
        }
    }

    void damagedPlanesAreRefusedByName() {
        const auto opening = [](const char* name, const std::string& plane,
                                const std::function<at::Tensor(const at::Tensor&)>& change) {
            const TemporaryFolder folder;
            const OpenModel model(changedCopy(name, folder, [&](Tensors& tensors) {
                const std::string key = joinPath(downProjection, plane);
                tensors[key] = change(tensors[key]);
                if (!tensors[key].defined()) tensors.erase(key);
            }));
            if (!model.summary().whyItCannotRun.empty()) throw NotBuiltIn(model.summary().whyItCannotRun);
        };
        const auto shortened = [](const at::Tensor& tensor) { return tensor.slice(0, 1); };
        const auto missing = [](const at::Tensor& /*tensor*/) { return at::Tensor(); };
        VERIFY_THROWS(InputError, "down_proj.qweight' with shape", opening("awq", "qweight", shortened));
        VERIFY_THROWS(InputError, "down_proj.qzeros' with shape", opening("awq", "qzeros", shortened));
        VERIFY_THROWS(InputError, "down_proj.scales' with shape", opening("awq", "scales", shortened));
        VERIFY_THROWS(InputError, "lacks 'model.layers.0.mlp.down_proj.qzeros'",
                      opening("awq", "qzeros", missing));
        VERIFY_THROWS(InputError, "down_proj.qweight' with shape",
                      opening("awq", "qweight", [](const at::Tensor& tensor) { return tensor.t(); }));
        VERIFY_THROWS(
            InputError, "none of its 4 groups",
            opening("gptq_act_order", "g_idx", [](const at::Tensor& tensor) { return tensor + 1; }));
        VERIFY_THROWS(InputError, "weight.absmax' with shape", opening("nf4", "weight.absmax", shortened));
        VERIFY_THROWS(InputError, "quant_state.bitsandbytes__nf4",
                      opening("nf4", "weight.quant_state.bitsandbytes__nf4", shortened));
        VERIFY_THROWS(InputError, "weight_zero_point",
                      opening("compressed_act_order", "weight_zero_point", missing));
        VERIFY_THROWS(InputError, "weight_global_scale",
                      opening("compressed_nvfp4", "weight_global_scale", missing));
        VERIFY_THROWS(NotBuiltIn, "without scales of its own",
                      opening("compressed_fp8", "weight_scale", missing));
        VERIFY_THROWS(
            NotBuiltIn, "with a tensor 'pre_quant_scale'",
            opening("modelopt_mixed", "pre_quant_scale", [](const at::Tensor&) { return at::ones(64); }));
    }

    void aQuantisedEmbeddingIsRefusedButPlanned() {
        const TemporaryFolder folder;
        const OpenModel model(changedCopy("compressed_fp8", folder, [](Tensors& tensors) {
            tensors["model.embed_tokens.weight"] = at::zeros({32, 32}).to(at::kFloat8_e4m3fn);
            tensors["model.embed_tokens.weight_scale"] = at::ones(1);
        }));
        VERIFY_CONTAINS(model.summary().whyItCannotRun, "'model.embed_tokens' is a quantised Embedding");
        QVERIFY(!model.outline().layers().empty());
        VERIFY_THROWS(InputError, "cannot be converted",
                      model.save({.folder = folder.path() / "saved", .dtype = "float32"}));
    }

    void whatOlderQuantisersSavedWithoutEffectIsKeptQuietly() {
        const std::map<std::string, Tensors> extras{
            {"gptq_act_order", {{"mlp.down_proj.bias", at::zeros(32, at::kHalf)}}},
            {"compressed_integers",
             {{"self_attn.k_proj.weight_zero_point", at::zeros({32, 2}, at::kChar)},
              {"self_attn.k_proj.weight_g_idx", at::full(32, -1, at::kInt)},
              {"self_attn.k_scale", at::ones(1)}}}};
        for (const auto& [name, added] : extras) {
            const TemporaryFolder folder;
            const Warnings warnings;
            OpenModel model(changedCopy(name, folder, [&more = added](Tensors& tensors) {
                for (const auto& [key, tensor] : more) tensors["model.layers.0." + key] = tensor;
            }));
            VERIFY_CLOSE(logitsOf(model, {{"", Placement::cpu()}}), recorded(name), 1e-4);
            QCOMPARE(warnings.text, "");
            model.save({folder.path() / "saved"});
            QCOMPARE(tensorsIn(folder.path() / "saved").size(), tensorsIn(folder.path()).size());
        }
    }

    void anAdapterRunsOnAQuantisedBaseButIsNotMergedIntoIt() {
        const TemporaryFolder folder;
        const auto adapter = folder.path() / "adapter";
        createFolder(adapter);
        writeTextFile(adapter / "adapter_config.json",
                      R"({"peft_type": "LORA", "r": 2, "lora_alpha": 4, "target_modules": ["down_proj"]})");
        const std::string layer = joinPath("base_model.model", downProjection);
        saveTensors(adapter / "adapter_model.safetensors",
                    {{layer + ".lora_A.weight", at::randn({2, 64}) / 8},
                     {layer + ".lora_B.weight", at::randn({32, 2})}});
        for (const char* name : {"nf4", "gptq_act_order"}) {
            OpenModel base(modelAt(folderOf(name)));
            writeDecodedTwin(base, folder.path() / name, readJsonFile(folderOf(name) / "config.json"));
            const auto adapted = [&](const std::filesystem::path& model) {
                ModelReference reference = modelAt(model);
                reference.adapter = {AdapterChoice::Kind::Path, utf8(adapter)};
                return reference;
            };
            OpenModel model(adapted(folderOf(name)));
            OpenModel twin(adapted(folder.path() / name));
            const at::Tensor logits = logitsOf(model, {{"", Placement::disk()}});
            VERIFY_CLOSE(logits, logitsOf(twin, {{"", Placement::cpu()}}), 1e-4);
            QVERIFY(largestDifference(logits, recorded(name)) > 0.1);
            VERIFY_THROWS(InputError, "down_proj', which is quantised",
                          model.save({.folder = folder.path() / "merged", .mergesAdapter = true}));
        }
    }

    void anExportSaysThatBitsandbytesNeedsAFlagToOffload() {
        const Machine machine = toyMachine({{Lane::gpu(0), gibibyte}, {Lane::cpu(), gibibyte}});
        for (const std::string name : {"nf4", "awq"}) {
            const OpenModel model(modelAt(folderOf(name)));
            const Layout layout(model.outline(),
                                {{"", Placement::gpu(0)}, {"model.layers.0", Placement::cpu(Lane::gpu(0))}});
            const PlanExportRequest request{layout, machine, {}, model.reference(), model.summary().dtype};
            const std::string notes = join(exportPlan(PlanFormat::Python, request).notes, " ");
            QCOMPARE(notes.find("llm_int8_enable_fp32_cpu_offload") != std::string::npos, name == "nf4");
        }
    }
};

LAYERLANE_SUITE(QuantisedTest)

}  // namespace layerlane::test

#include "quantised_test.moc"
