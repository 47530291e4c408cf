#include "core/plan/exchange/export_plan.h"
#include "tests/engine/patterned_model.h"

namespace layerlane::test {

/// What a model's folder says outside the keys of its family.
class SideFilesTest : public QObject {
    Q_OBJECT

    static void writeJson(const std::filesystem::path& path, const Json& json) {
        createFolder(path.parent_path());
        writeTextFile(path, dumpJson(json));
    }

    /// As Qwen's embedding models are: the config names a generator, whose head is tied.
    static ModelReference writeEmbeddingModel(const std::filesystem::path& folder, const Json& pooling,
                                              const std::vector<std::string>& steps) {
        Json config = patternedModel("Qwen3Model")["config"];
        config["tie_word_embeddings"] = true;
        ModelReference reference = writePatternedModel(config, folder);
        editFile(folder / "config.json", "Qwen3Model", "Qwen3ForCausalLM");
        Json modules = Json::array();
        for (const std::string& step : steps)
            modules.push_back({{"path", step == "Transformer" ? "" : "1_" + step},
                               {"type", "sentence_transformers.models." + step}});
        writeJson(folder / "modules.json", modules);
        writeJson(folder / "1_Pooling/config.json", pooling);
        return reference;
    }

    static std::string pythonOf(const OpenModel& model) {
        const Layout layout(model.outline(), {{"", Placement::cpu()}});
        const Machine machine;
        return exportPlan(PlanFormat::Python, {layout, machine, {}, model.reference(), "float32"}).text;
    }

    static Json smallLlama() {
        return {{"model_type", "llama"},  {"hidden_size", 64},        {"intermediate_size", 128},
                {"num_hidden_layers", 1}, {"num_attention_heads", 4}, {"vocab_size", 100},
                {"dtype", "bfloat16"}};
    }

private Q_SLOTS:
    void anEmbeddingIsPooledAsItsFolderSays_data() {
        addModelRows({"mean_tokens", "cls_token", "lasttoken", "max_tokens"});
    }
    void anEmbeddingIsPooledAsItsFolderSays() {
        QFETCH(const std::string, name);
        const TemporaryFolder folder;
        const bool normalises = name != "cls_token";
        std::vector<std::string> steps{"Transformer", "Pooling"};
        if (normalises) steps.emplace_back("Normalize");
        OpenModel model(writeEmbeddingModel(folder.path(), {{"pooling_mode_" + name, true}}, steps));
        QCOMPARE(std::string(nameOf(model.summary().task)), "feature-extraction");
        VERIFY_CONTAINS(pythonOf(model), "getattr(transformers, \"Qwen3Model\")");
        QVERIFY(model.ownsFile(folder.path() / "1_Pooling/config.json"));

        const Generated run = generate(model, {{"", Placement::cpu()}}, patternedInputs(model));
        const at::Tensor states = run.logits[0];
        VERIFY_CLOSE(sumsOf(states),
                     at::tensor(patternedModel("Qwen3Model")["sums"].get<std::vector<double>>(), at::kDouble),
                     3e-5);
        const std::map<std::string, at::Tensor> pooled{{"mean_tokens", states.mean(0)},
                                                       {"cls_token", states[0]},
                                                       {"lasttoken", states[-1]},
                                                       {"max_tokens", states.amax(0)}};
        const at::Tensor expected = normalises ? pooled.at(name) / pooled.at(name).norm() : pooled.at(name);
        VERIFY_CLOSE(at::tensor(run.result.numbers), expected, 1e-5);
    }

    void stepsThatAreNotBuiltInAreRefusedByName() {
        const TemporaryFolder folder;
        const auto why = [&](const Json& pooling, const std::vector<std::string>& steps) {
            return OpenModel(writeEmbeddingModel(folder.path(), pooling, steps)).summary().whyItCannotRun;
        };
        const Json mean = {{"pooling_mode", "mean"}};
        const std::vector<std::string> usual{"Transformer", "Pooling"};
        QCOMPARE(why(mean, usual), "");
        VERIFY_CONTAINS(why({{"pooling_mode_weightedmean_tokens", true}}, usual),
                        "'pooling_mode_weightedmean_tokens'");
        VERIFY_CONTAINS(why(mean, {"Transformer", "Pooling", "Dense"}), "models.Dense");
        const OpenModel refused(ModelReference::parse(utf8(folder.path())));
        VERIFY_CONTAINS(pythonOf(refused), "getattr(transformers, \"Qwen3Model\")");
        QCOMPARE(refused.summary().torchExportCommand, "");

        writeJson(folder.path() / "config_sentence_transformers.json",
                  {{"default_prompt_name", "query"}, {"prompts", {{"query", "Query: "}}}});
        VERIFY_CONTAINS(why(mean, usual), "'default_prompt_name'");
        writeJson(folder.path() / "sentence_bert_config.json", {{"do_lower_case", true}});
        VERIFY_CONTAINS(why(mean, usual), "'do_lower_case'");
    }

    void anEmbeddingModelTakesNoMoreTokensThanItsFolderSays() {
        const TemporaryFolder folder;
        writeJson(folder.path() / "sentence_bert_config.json", {{"max_seq_length", 4}});
        OpenModel model(writeEmbeddingModel(folder.path(), Json::object(), {"Transformer", "Pooling"}));
        RunInputs inputs = patternedInputs(model);
        VERIFY_THROWS(InputError, "limit of 4 positions", inputs.complete(model, 0, "The input"));
    }

    void modelOptIsNamedAndSized_data() { addModelRows({"FP8", "NVFP4"}); }
    void modelOptIsNamedAndSized() {
        QFETCH(const std::string, name);
        constexpr int weights = 4 * 64 * 64 + 3 * 64 * 128;
        // Seven matrices with one scale in float32 each, and in 16 bits the two tables and three norms.
        const int64_t bytes =
            (name == "FP8" ? weights : weights / 2 + weights / 16) + 7 * 4 + 2 * (2 * 100 * 64 + 3 * 64);
        const Json notes = {{"quant_algo", name}, {"exclude_modules", Json::array({"lm_*"})}};
        for (const bool isInConfig : {false, true}) {
            const TemporaryFolder folder;
            Json config = smallLlama();
            if (isInConfig) config["quantization_config"] = notes;
            if (!isInConfig) writeJson(folder.path() / "hf_quant_config.json", {{"quantization", notes}});
            writeJson(folder.path() / "config.json", config);
            const OpenModel model(ModelReference::parse(utf8(folder.path())));
            QCOMPARE(model.summary().quantisation, "ModelOpt " + name);
            QCOMPARE(model.outline()[rootModule].bytes, bytes);
        }
    }

    void weightsThatModelOptChangedDoNotRunAsPlainOnes() {
        const TemporaryFolder folder;
        const ModelReference reference = writeModel(smallLlama(), folder.path(), "");
        writeJson(folder.path() / "hf_quant_config.json",
                  {{"quantization", {{"quant_algo", "W8A8_SQ_PER_CHANNEL"}}}});
        const OpenModel model(reference);
        VERIFY_CONTAINS(model.summary().whyItCannotRun, "'ModelOpt W8A8_SQ_PER_CHANNEL'");
        QCOMPARE(model.summary().torchExportCommand, "");
    }

    void aMethodWithNoNameIsNotBlamedOnBitsandbytes() {
        const TemporaryFolder folder;
        Json config = smallLlama();
        const ModelReference reference = writeModel(config, folder.path(), "");
        config["quantization_config"] = {{"bits", 4}, {"group_size", 64}};
        writeJson(folder.path() / "config.json", config);
        VERIFY_CONTAINS(OpenModel(reference).summary().whyItCannotRun, "quantised by 'an unnamed method'");
    }

    void codeThatIsNotRunIsNamed() {
        const TemporaryFolder folder;
        Json config = smallLlama();
        config["auto_map"] = {{"AutoConfig", "settings.Own"}, {"AutoModelForCausalLM", "own.OwnForCausalLM"}};
        const ModelReference reference = writeModel(config, folder.path(), "");
        const Warnings warnings;
        QCOMPARE(OpenModel(reference).summary().whyItCannotRun, "");
        VERIFY_CONTAINS(warnings.text, "auto_map names 'own.OwnForCausalLM'");

        // Only that code knows what such a class computes.
        config["architectures"] = Json::array({"OwnForCausalLM"});
        writeJson(folder.path() / "config.json", config);
        VERIFY_CONTAINS(OpenModel(reference).summary().whyItCannotRun, "auto_map names 'own.OwnForCausalLM'");
    }
};

LAYERLANE_SUITE(SideFilesTest)

}  // namespace layerlane::test

#include "side_files_test.moc"
