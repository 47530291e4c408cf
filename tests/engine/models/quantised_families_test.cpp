#include <random>

#include "core/checkpoint/formats/safetensors.h"
#include "core/checkpoint/stored_names.h"
#include "core/dispatch/sources/tensor_files.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// The large families in the quantised forms that they are published in, which
/// tests/reference/make_quantised_families.py writes.
class QuantisedFamiliesTest : public GpuSuite {
    Q_OBJECT

    static void addRows() {
        addModelRows({"gpt_oss_mxfp4", "deepseek_v3_fp8", "deepseek_v32_ue8m0", "minimax_fp8",
                      "nemotron_nvfp4", "deepseek_v4_fp4", "kimi_int4", "qwen3_5_mixed"});
    }

    static std::filesystem::path folderOf(const std::string& name) {
        return fixture("quantised_families/" + name);
    }

    static ModelReference modelAt(const std::filesystem::path& folder) {
        return {ModelReference::Kind::Path, utf8(folder), "float32"};
    }

    static at::Tensor recorded(const std::string& name) {
        return readTensor(readSafetensors(folderOf("logits.safetensors")).at(name));
    }

    static at::Tensor logitsOf(OpenModel& model, const Plan& plan, int64_t tokens = 14) {
        return generate(model, plan, {recorded("input_ids").slice(1, 0, tokens), {}, 0, true}).logits;
    }

private Q_SLOTS:
    void logitsAreTransformersOnEveryLane_data() { addRows(); }
    void logitsAreTransformersOnEveryLane() {
        QFETCH(const std::string, name);
        const Warnings warnings;
        OpenModel model(modelAt(folderOf(name)));
        QCOMPARE(model.summary().whyItCannotRun, "");
        model.setExactProducts(true);
        std::mt19937 random(1);
        for (const int64_t tokens : {14, 1}) {
            for (const Lane device : {Lane::cpu(), gpuLane(0)}) {
                const at::Tensor resident = logitsOf(model, {{"", Placement::on(device, {})}}, tokens);
                VERIFY_CLOSE(resident, recorded(name).slice(1, 0, tokens), 1e-4);
                QVERIFY(logitsOf(model, {{"", Placement::disk(device)}}, tokens).equal(resident));
                QVERIFY(
                    logitsOf(model, randomPlan(model.outline(), {device}, random), tokens).equal(resident));
            }
        }
        QCOMPARE(warnings.text, "");
    }

    void mxfp4ExpertsRoundTheirInputsAlikeOnEveryLane() {
        OpenModel model(modelAt(folderOf("gpt_oss_mxfp4")));
        const at::Tensor logits = logitsOf(model, {{"", Placement::cpu()}});
        QVERIFY(logitsOf(model, {{"", Placement::disk()}}).equal(logits));
        // Eight bits keep each input within 0.4% of the largest beside it.
        const at::Tensor exact = recorded("gpt_oss_mxfp4");
        QCOMPARE_LT(((logits - exact).norm() / exact.norm()).item<double>(), 0.01);
    }

    void stackedBlocksNeedTheirScales() {
        const std::string scales = "model.layers.0.mlp.experts.down_proj_scales";
        const auto open = [&](int64_t rows) {
            const TemporaryFolder folder;
            std::filesystem::copy(folderOf("gpt_oss_mxfp4/config.json"), folder.path());
            std::map<std::string, at::Tensor> tensors;
            for (const auto& [name, location] : readSafetensors(folderOf("gpt_oss_mxfp4/model.safetensors")))
                tensors[name] = readTensor(location);
            tensors[scales] = tensors[scales].slice(1, 0, rows).contiguous();
            if (rows == 0) tensors.erase(scales);
            saveTensors(folder.path() / "model.safetensors", {tensors.begin(), tensors.end()});
            return OpenModel(modelAt(folder.path())).summary().whyItCannotRun;
        };
        VERIFY_CONTAINS(open(0), "without scales of its own");
        VERIFY_THROWS(InputError, "down_proj.weight_scale' with shape", open(63));
    }

    void aConfigAloneHasTheSizesOfItsFile_data() { addRows(); }
    void aConfigAloneHasTheSizesOfItsFile() {
        QFETCH(const std::string, name);
        const TemporaryFolder folder;
        std::filesystem::copy(folderOf(name), folder.path());
        std::filesystem::remove(folder.path() / "model.safetensors");
        const OpenModel planned(modelAt(folder.path()));
        const OpenModel whole(modelAt(folderOf(name)));
        QVERIFY(!planned.summary().quantisation.empty());
        QCOMPARE(whole.summary().quantisation, planned.summary().quantisation);
        QCOMPARE(whole.outline().size(), planned.outline().size());
        for (ModuleId id = whole.outline().size(); id-- > 0;)
            QVERIFY2(whole.outline()[id].bytes == planned.outline()[id].bytes,
                     whole.outline()[id].path.c_str());
    }

    void aQuantisedConfigWithoutADtypeIsPlannedIn16Bits() {
        const TemporaryFolder folder;
        writeTextFile(folder.path() / "config.json",
                      R"({"model_type": "gpt_oss", "num_hidden_layers": 1, "num_local_experts": 4,
                                                         "quantization_config": {"quant_method": "mxfp4"}})");
        const OpenModel model({ModelReference::Kind::Path, utf8(folder.path())});
        const auto bytesOf = [&](const char* path) {
            return model.outline()[model.outline().find(path).value_or(rootModule)].bytes;
        };
        QCOMPARE(bytesOf("lm_head"), int64_t{2} * 201088 * 2880);
        // Each 32 weights take 17 bytes, and there is a bias.
        QCOMPARE(bytesOf("model.layers.0.mlp.experts.3.down_proj"), int64_t{2880} * (90 * 17 + 2));
    }

    void savingWritesTheSameTensors_data() { addRows(); }
    void savingWritesTheSameTensors() {
        QFETCH(const std::string, name);
        const TemporaryFolder folder;
        OpenModel({ModelReference::Kind::Path, utf8(folderOf(name))}).save({.folder = folder.path()});
        const TensorIndex original = readSafetensors(folderOf(name) / "model.safetensors");
        const TensorIndex saved = readSafetensors(folder.path() / "model.safetensors");
        QCOMPARE(saved.size(), original.size());
        for (const auto& [key, tensor] : original) {
            // DeepSeek V4 is published without the usual prefix.
            const auto copy = findStored(saved, key, "model");
            QVERIFY2(copy != saved.end() && haveSameContents(copy->second, tensor), key.c_str());
        }
    }
};

LAYERLANE_SUITE(QuantisedFamiliesTest)

}  // namespace layerlane::test

#include "quantised_families_test.moc"
