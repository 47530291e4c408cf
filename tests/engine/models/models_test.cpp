#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class ModelsTest : public GpuSuite {
    Q_OBJECT

    using Tensors = std::map<std::string, at::Tensor>;

    static at::Tensor promptLogits(const ModelReference& reference, const std::string& name,
                                   const at::Tensor& padding = {}) {
        OpenModel model(reference);
        return generate(model, {{"", Placement::cpu()}},
                        {expectedTensor(name, "input_ids"), padding, 0, true})
            .logits;
    }

    static at::Tensor tokensOf(const RunResult& result) {
        return at::stack(
            {at::tensor(result.sequences.at(0), at::kLong), at::tensor(result.sequences.at(1), at::kLong)});
    }

    static ModelReference modelAt(const std::filesystem::path& folder) {
        return ModelReference::parse(utf8(folder));
    }

    static void editTensors(const std::filesystem::path& folder, const std::function<void(Tensors&)>& edit) {
        Tensors tensors;
        for (const auto& [name, location] : readSafetensors(folder / "model.safetensors"))
            tensors[name] = readTensor(location);
        edit(tensors);
        saveTensors(folder / "model.safetensors", {tensors.begin(), tensors.end()});
    }

    static void editConfig(const std::filesystem::path& folder, const std::function<void(Json&)>& edit) {
        Json config = readJsonFile(folder / "config.json");
        edit(config);
        writeTextFile(folder / "config.json", dumpJson(config));
    }

private Q_SLOTS:
    void everyPositionMatchesTransformersOnAGpu_data() { addModelRows(); }

    void everyPositionMatchesTransformersOnAGpu() {
        QFETCH(const std::string, name);
        OpenModel model(fixtureModel(name));
        const RunInputs inputs{expectedTensor(name, "input_ids"), {}, 0, true};
        VERIFY_CLOSE(generate(model, {{"", onGpu(0)}}, inputs).logits, expectedTensor(name, "logits"), 1e-4);
    }

    void longMaskedPromptsAgreeWithOneTokenAtATime() {
        const TemporaryFolder folder;
        for (const std::string name : {"mistral", "qwen3"}) {
            Json config = readJsonFile(copyOfModel(name, folder.path()) / "config.json");
            config["max_position_embeddings"] = 1000;
            writeTextFile(folder.path() / name / "config.json", dumpJson(config));
            OpenModel model({ModelReference::Kind::Path, utf8(folder.path() / name), ""});
            const Plan plan{{"", Placement::cpu()}};
            const Generated stepwise = generate(model, plan, {at::ones({1, 1}, at::kLong), {}, 600});
            const at::Tensor ids = at::tensor(stepwise.result.sequences.front(), at::kLong).slice(0, 0, 600);
            const at::Tensor padded = at::cat({at::zeros({270}, at::kLong), ids}).unsqueeze(0);
            const Generated whole =
                generate(model, plan, {padded, at::arange(870).ge(270).unsqueeze(0), 1, true});
            VERIFY_CLOSE(whole.logits.slice(1, 270), stepwise.logits, 1e-4);
        }
    }

    void phi3ComputesEverythingAnewOnceItsRopeTurnsLong() {
        // Its original context is 8, so each later step must equal a forward pass over the whole sequence.
        OpenModel model(fixtureModel("phi3_long"));
        const Plan plan{{"", Placement::cpu()}};
        const Generated stepwise = generate(model, plan, {at::arange(5, at::kLong).unsqueeze(0), {}, 8});
        const at::Tensor ids = at::tensor(stepwise.result.sequences.front(), at::kLong).unsqueeze(0);
        for (int64_t step = 0; step < 8; ++step)
            VERIFY_CLOSE(generate(model, plan, {ids.slice(1, 0, 5 + step)}).logits,
                         stepwise.logits.narrow(1, step, 1), 1e-4);
    }

    void hasTransformersModules_data() {
        std::vector<std::string> names = fixtureModels;
        names.insert(names.end(), taskModels.begin(), taskModels.end());
        addModelRows(names);
    }
    void hasTransformersModules() {
        QFETCH(const std::string, name);
        const OpenModel model(fixtureModel(name));
        std::string lines;
        // transformers has no module for each expert, nor for each shard of a weight.
        const auto isInExperts = [](const std::string& line) {
            return line.find(".experts.") != std::string::npos || line.find(".shard_") != std::string::npos;
        };
        for (const OutlineModule& module : model.outline().modules()) {
            if (!isInExperts(module.path))
                lines += concat(module.path, " ", module.className, " ", module.parameters, "\n");
        }
        std::vector<std::string> theirs =
            split(readTextFile(fixture("models/" + name + "/modules.txt")), '\n');
        std::erase_if(theirs, isInExperts);
        QCOMPARE(split(lines, '\n'), theirs);
    }

    void logitsMatchTransformers_data() { addModelRows(); }
    void logitsMatchTransformers() {
        QFETCH(const std::string, name);
        VERIFY_CLOSE(promptLogits(fixtureModel(name), name), expectedTensor(name, "logits"), 1e-4);
        const at::Tensor real = expectedTensor(name, "attention_mask").ne(0);
        VERIFY_CLOSE(promptLogits(fixtureModel(name), name, real).index({real}),
                     expectedTensor(name, "padded_logits").index({real}), 1e-4);
    }

    void generationMatchesTransformers_data() { addModelRows(); }
    void generationMatchesTransformers() {
        QFETCH(const std::string, name);
        OpenModel model(fixtureModel(name));
        for (const std::string prefix : {"", "padded_"}) {
            const at::Tensor padding =
                prefix.empty() ? at::Tensor() : expectedTensor(name, "attention_mask").ne(0);
            const Generated run =
                generate(model, {{"", Placement::cpu()}}, {expectedTensor(name, "input_ids"), padding, 9});
            QVERIFY(tokensOf(run.result).equal(expectedTensor(name, prefix + "sequences")));
            VERIFY_CLOSE(run.logits, expectedTensor(name, prefix + "step_logits"), 1e-4);
        }
    }

    void halfPrecisionIsAsGoodAsTransformers_data() { addModelRows(); }
    void halfPrecisionIsAsGoodAsTransformers() {
        QFETCH(const std::string, name);
        const at::Tensor exact = expectedTensor(name, "logits");
        // Rounding can tip a router's close choice, which moves a few positions far, in transformers too. So
        // a mixture is judged by its median position, but for two fixtures whose choices are all clear.
        const bool mayTip = !OpenModel(fixtureModel(name)).outline().mixtures().empty() &&
                            name != "mixtral" && name != "qwen3_moe";
        const auto distance = [&](const at::Tensor& logits) {
            const at::Tensor byPosition = (logits - exact).abs().amax(-1);
            return (mayTip ? byPosition.median() : byPosition.max()).item<double>();
        };
        for (const std::string dtype : {"bfloat16", "float16"}) {
            const at::Tensor theirs = expectedTensor(name, dtype);
            const at::Tensor ours = promptLogits(fixtureModel(name, dtype), name);
            QCOMPARE(ours.scalar_type(), theirs.scalar_type());
            QCOMPARE_LE(distance(ours), 2 * distance(theirs));
        }
    }

    void readsTheOldSpellingsOfAConfig() {
        const TemporaryFolder parent;
        for (const std::string name : {"llama3", "llama_linear", "qwen2"}) {
            const auto folder = copyOfModel(name, parent.path());
            editConfig(folder, [](Json& config) {
                Json rope = config["rope_parameters"];
                const Json scaled = rope["rope_type"];
                config["rope_theta"] = rope["rope_theta"];
                rope["type"] = scaled;
                for (const char* key : {"rope_theta", "rope_type"}) rope.erase(key);
                config["rope_scaling"] = scaled == "default" ? Json() : rope;
                for (const char* key : {"rope_parameters", "layer_types", "dtype"}) config.erase(key);
                config["torch_dtype"] = "bfloat16";
            });
            QCOMPARE(OpenModel(modelAt(folder)).summary().dtype, "bfloat16");
            OpenModel model({ModelReference::Kind::Path, utf8(folder), "float32"});
            VERIFY_CLOSE(
                generate(model, {{"", Placement::cpu()}}, {expectedTensor(name, "input_ids"), {}, 9}).logits,
                expectedTensor(name, "step_logits"), 1e-4);
        }
    }

    void takesNamesWithoutThePrefixAndIgnoresStaleBuffers() {
        const TemporaryFolder parent;
        const auto folder = copyOfModel("gpt2", parent.path());
        editTensors(folder, [](Tensors& tensors) {
            Tensors bare{{"h.0.attn.bias", at::ones({1, 1, 4, 4})}};
            for (const auto& [name, tensor] : tensors) bare[name.substr(name.find('.') + 1)] = tensor;
            tensors = bare;
        });
        const Warnings warnings;
        VERIFY_CLOSE(promptLogits(modelAt(folder), "gpt2"), expectedTensor("gpt2", "logits"), 1e-4);
        QCOMPARE(warnings.text, "");
    }

    void twoCopiesOfATiedWeightAreTiedOnlyIfEqual() {
        const TemporaryFolder parent;
        const auto folder = copyOfModel("qwen3", parent.path());
        for (const int factor : {1, 2}) {
            editTensors(folder, [&](Tensors& tensors) {
                tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"] * factor;
            });
            QCOMPARE(OpenModel(modelAt(folder)).outline().tiedGroups().size(), factor == 1 ? 1 : 0);
            VERIFY_CLOSE(promptLogits(modelAt(folder), "qwen3"), expectedTensor("qwen3", "logits") * factor,
                         1e-4);
        }
    }

    void generationEndsAtAStopToken() {
        const TemporaryFolder parent;
        const auto folder = copyOfModel("mistral", parent.path());
        const at::Tensor sequence = expectedTensor("mistral", "sequences")[0];
        writeTextFile(folder / "generation_config.json",
                      concat(R"({"eos_token_id": [99, )", sequence[11].item<int>(), "]}"));
        OpenModel model(modelAt(folder));
        const Generated run =
            generate(model, {{"", Placement::cpu()}}, {sequence.slice(0, 0, 11).unsqueeze(0), {}, 9});
        QCOMPARE(run.result.sequences.at(0).size(), 12);
    }

    void aCheckpointThatDisagreesWithItsConfigIsRefused() {
        const TemporaryFolder parent;
        const auto folder = copyOfModel("mistral", parent.path());
        editConfig(folder, [](Json& config) { config["num_hidden_layers"] = 1; });
        const Warnings warnings;
        const OpenModel shallower(modelAt(folder));
        VERIFY_CONTAINS(
            warnings.text,
            "'model.layers.1.input_layernorm.weight' and 8 more tensors, which the model does not use");

        editTensors(folder, [](Tensors& tensors) { tensors.erase("lm_head.weight"); });
        VERIFY_THROWS(InputError, "model.safetensors lacks 'lm_head.weight'",
                      OpenModel(modelAt(folder)).outline());
        editTensors(folder,
                    [](Tensors& tensors) { tensors["model.norm.weight"] = at::ones({24}, at::kChar); });
        VERIFY_THROWS(InputError, "'model.norm.weight' as int8", OpenModel(modelAt(folder)).outline());
        editConfig(folder, [](Json& config) { config["vocab_size"] = 54; });
        VERIFY_THROWS(InputError, "with shape [53, 24], but the model's configuration calls for [54, 24]",
                      OpenModel(modelAt(folder)).outline());
    }

    void configsThatCannotRunNameTheKey() {
        const TemporaryFolder folder;
        const auto open = [&](const std::string& settings) {
            writeTextFile(folder.path() / "config.json", "{" + settings + "}");
            OpenModel(modelAt(folder.path())).dispatcher();
        };
        const std::string llama = R"("model_type": "llama", )";
        VERIFY_THROWS(InputError, R"("mamba", which is not built in)", open(R"("model_type": "mamba")"));
        VERIFY_THROWS(InputError, "'model_type' is missing", open(""));
        VERIFY_THROWS(InputError, "'n_head' is 5", open(R"("model_type": "gpt2", "n_head": 5)"));
        VERIFY_THROWS(InputError, "'hidden_size' is 0", open(llama + R"("hidden_size": 0)"));
        VERIFY_THROWS(InputError, "'num_hidden_layers' is 1000000000",
                      open(llama + R"("num_hidden_layers": 1000000000)"));
        VERIFY_THROWS(InputError, "'num_key_value_heads' is 5", open(llama + R"("num_key_value_heads": 5)"));
        VERIFY_THROWS(InputError, R"('rope_scaling.type' is "spiral")",
                      open(llama + R"("rope_scaling": {"type": "spiral"})"));
        VERIFY_THROWS(InputError, "'hidden_act'", open(llama + R"("hidden_act": "mystery")"));
        VERIFY_THROWS(InputError, "quantised", open(llama + R"("quantization_config": {})"));
        VERIFY_THROWS(InputError, "inspected and planned but not run", open(llama + R"("x": NaN)"));
    }

    void aConfigAloneGivesLlama2sSize() {
        const TemporaryFolder folder;
        writeTextFile(folder.path() / "config.json", R"({"model_type": "llama", "torch_dtype": "float16"})");
        const int64_t hidden = 4096;
        const int64_t parameters =
            hidden * 2 * 32000 + 32 * (4 * hidden * hidden + 3 * hidden * 11008 + 2 * hidden) + hidden;
        QCOMPARE(OpenModel(modelAt(folder.path() / "config.json")).outline()[rootModule].bytes,
                 2 * parameters);
    }
};

LAYERLANE_SUITE(ModelsTest)

}  // namespace layerlane::test

#include "models_test.moc"
