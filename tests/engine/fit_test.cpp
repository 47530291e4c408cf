#include "core/plan/fit.h"

#include "core/dispatch/tensor_files.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// Predicted memory against the allocators', on models whose activations dwarf the tolerance.
class FitTest : public SimulatedSuite {
    Q_OBJECT

    static std::vector<Json> configs() {
        const Json llama = {{"model_type", "llama"},    {"vocab_size", 3000},
                            {"hidden_size", 64},        {"intermediate_size", 4096},
                            {"num_hidden_layers", 2},   {"num_attention_heads", 4},
                            {"num_key_value_heads", 2}, {"max_position_embeddings", 4096}};
        const auto with = [&](const Json& changes) {
            Json config = llama;
            config.update(changes);
            return config;
        };
        return {
            llama,
            with({{"model_type", "mistral"},
                  {"intermediate_size", 64},
                  {"num_attention_heads", 32},
                  {"num_key_value_heads", 8},
                  {"head_dim", 64},
                  {"sliding_window", 40}}),
            with({{"model_type", "qwen3"},
                  {"intermediate_size", 512},
                  {"vocab_size", 200000},
                  {"head_dim", 32},
                  {"tie_word_embeddings", true}}),
            with(
                {{"model_type", "qwen2"}, {"hidden_size", 2048}, {"intermediate_size", 64}, {"head_dim", 8}}),
            {{"model_type", "gpt2"},
             {"vocab_size", 3000},
             {"n_embd", 64},
             {"n_inner", 6000},
             {"n_head", 4},
             {"n_layer", 2},
             {"n_positions", 4096}}};
    }

    static ModelReference writeModel(const Json& config, const std::filesystem::path& folder,
                                     const std::string& dtype) {
        const Outline outline = outlineFor(config, "float32");
        std::vector<std::pair<std::string, at::Tensor>> tensors;
        for (const OutlineModule& module : outline.modules()) {
            for (const OutlineTensor& tensor : module.tensors) {
                if (tensor.name == tensor.storage)
                    tensors.emplace_back(tensor.name, at::full(tensor.shape, 0.01));
            }
        }
        saveTensors(folder / "model.safetensors", tensors);
        writeTextFile(folder / "config.json", dumpJson(config));
        return {ModelReference::Kind::Path, utf8(folder), dtype};
    }

private Q_SLOTS:
    void thePeakIsNeverBelowTheMeasuredNorFarAbove_data() {
        QTest::addColumn<int>("trial");
        for (int trial = 0; trial < 30; ++trial) QTest::addRow("%d", trial) << trial;
    }

    void thePeakIsNeverBelowTheMeasuredNorFarAbove() {
        QFETCH(const int, trial);
        std::mt19937 random(trial);
        const TemporaryFolder folder;
        OpenModel model(
            writeModel(configs()[trial % 5], folder.path(), trial % 4 == 3 ? "bfloat16" : "float32"));
        const Machine machine = detectMachine().with({{}, {gibibyte, gibibyte}});
        const std::vector<Plan> plans{
            {{"", Placement::cpu()}},
            {{"", onGpu(0)}},
            {{"", {Lane::disk(), Lane::cpu(), trial % 2 == 0 ? Precision::Int8 : Precision::Model}}},
            {{"", {Lane::cpu(), Lane::gpu(0), trial % 2 == 0 ? Precision::Float8 : Precision::Model}}},
            randomPlan(model.outline(), {Lane::cpu(), Lane::gpu(0)}, random),
            randomPlan(model.outline(), {Lane::cpu(), Lane::gpu(0), Lane::gpu(1)}, random)};
        const Plan& plan = plans[trial / 5];
        const int64_t batch = int64_t{1} << random() % 6;
        const int64_t tokens = (2000 + static_cast<int64_t>(random() % 1500)) / std::max<int64_t>(batch, 2);
        RunInputs inputs{at::randint(3000, {batch, tokens}, at::kLong), {}, 3};
        if (batch > 1 && random() % 2 == 0)
            inputs.padding = at::arange(tokens).ge(at::arange(batch).unsqueeze(1));

        model.dispatcher().apply(plan);
        const Fit fit(Layout(model.outline(), plan), machine, inputs.shape());
        for (const auto& [lane, measured] : runModel(model, inputs).peakBytes) {
            const int64_t predicted = fit.lanes().at(lane).peak();
            const std::string figures =
                concat(lane.label(), ": predicted ", predicted, ", measured ", measured);
            qInfo("%s", figures.c_str());
            QVERIFY2(predicted >= measured && predicted - measured <= std::max(measured / 20, 32 * mebibyte),
                     figures.c_str());
        }
    }

    void logitsForEveryPositionAreCounted() {
        const TemporaryFolder folder;
        OpenModel model(writeModel(configs()[2], folder.path(), "float32"));
        const RunInputs inputs{at::ones({2, 60}, at::kLong), {}, 9, true};
        const Plan plan{{"", onGpu(0)}};
        const Fit fit(Layout(model.outline(), plan), detectMachine(), inputs.shape());
        for (const auto& [lane, measured] : generate(model, plan, inputs).result.peakBytes) {
            QCOMPARE_GE(measured, int64_t{2} * 60 * 200000 * 4);
            QCOMPARE_GE(fit.lanes().at(lane).peak(), measured);
            QCOMPARE_LE(fit.lanes().at(lane).peak(), measured + 32 * mebibyte);
        }
    }
};

LAYERLANE_SUITE(FitTest)

}  // namespace layerlane::test

#include "fit_test.moc"
