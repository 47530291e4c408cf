#include "core/base/encoding_layout.h"
#include "core/base/strings.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/checkpoint/quantisation/quantiser_files.h"
#include "core/checkpoint/quantisation/stored_planes.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// What a quantization_config says of each layer. QuantisedTest has the checkpoints themselves.
class QuantisationTest : public QObject {
    Q_OBJECT

    static QuantisationConfig configOf(const std::string& settings) {
        const Json config = {{"quantization_config", parseJson(settings, "settings")}};
        return QuantisationConfig::read({config, "config.json"});
    }

    /// The names of the encodings of a few layers of a mixture of experts, with "-" for none.
    static std::string encodingsUnder(const std::string& settings) {
        using enum LinearLayer::Kind;
        const QuantisationConfig config = configOf(settings);
        std::vector<std::string> names;
        for (const auto& [path, kind] : {std::pair{"model.layers.1.self_attn.q_proj", Ordinary},
                                         {"model.layers.11.self_attn.q_proj", Ordinary},
                                         {"model.layers.1.mlp.gate", Router},
                                         {"model.layers.1.mlp.experts.0.gate_proj", Ordinary},
                                         {"model.project_in", Ordinary},
                                         {"lm_head", Head}}) {
            const Encoding encoding = config.encodingOf({{path}, 256, 256, kind});
            names.push_back(encoding ? nameOf(encoding) : "-");
        }
        return join(names, ",");
    }

    static std::string compressed(const std::string& weights, const std::string& others = "") {
        return concat(R"({"quant_method": "compressed-tensors", )", others,
                      R"("config_groups": {"a": {"targets": ["Linear"], "weights": {)", weights, "}}}}");
    }

    /// A file that has not been downloaded, and must not be read.
    struct UnreadFile final : InputFile {
        UnreadFile() : InputFile("remote", 1 << 20) {}
        void read(int64_t /*offset*/, std::span<std::byte> /*buffer*/) const override {
            throw Error("Read.");
        }
        bool isRemote() const override { return true; }
    };

private Q_SLOTS:
    void listsAndPatternsChooseTheLayers() {
        const std::string float8 = R"({"quant_method": "fp8", "modules_to_not_convert": )";
        QCOMPARE(encodingsUnder(float8 + "null}"), "fp8,fp8,-,fp8,fp8,-");
        QCOMPARE(encodingsUnder(float8 + R"(["gate", "model.layers.1.self_attn"]})"), "-,fp8,-,fp8,fp8,-");
        QCOMPARE(encodingsUnder(float8 + R"(["model.layers.*.self_attn"]})"), "-,-,-,fp8,fp8,-");
        QCOMPARE(encodingsUnder(float8 + R"x(["model\\.layers\\.(1|2)"]})x"), "-,fp8,-,-,fp8,-");
        QCOMPARE(encodingsUnder(R"({"load_in_8bit": true, "llm_int8_skip_modules": ["mlp"]})"),
                 "int8,int8,-,-,int8,int8");
        QCOMPARE(encodingsUnder(R"({"quant_algo": "NVFP4", "ignore": ["lm_head", "model.layers.1.*"]})"),
                 "-,NVFP4,-,-,NVFP4,-");
        QCOMPARE(encodingsUnder(R"({"quant_algo": "MIXED_PRECISION", "quantized_layers": {
                     "model.layers.1.mlp.experts": {"quant_algo": "NVFP4"}, "lm_head": {"quant_algo": "FP8"}}})"),
                 "-,-,-,NVFP4,-,fp8");
        QCOMPARE(
            encodingsUnder(R"({"quant_method": "gptq", "modules_in_block_to_quantize": [["self_attn.q_proj"]],
                                    "dynamic": {"+:.*\\.11\\.": {"bits": 8}}})"),
            "GPTQ int4,GPTQ int8,-,-,-,-");
        QCOMPARE(encodingsUnder(R"({"quant_method": "awq"})"), "AWQ int4,AWQ int4,-,AWQ int4,-,-");
        QCOMPARE(encodingsUnder(compressed(R"("num_bits": 4)", R"("ignore": ["re:.*\\.11\\.", "model"], )")),
                 "int4,-,-,int4,int4,int4");
    }

    void theDeepestNameAndTheFirstWildcardWin() {
        const auto mixed = [](const std::string& inFloat8, const std::string& inFloat4) {
            return encodingsUnder(
                dumpJson({{"quant_algo", "MIXED_PRECISION"},
                          {"quantized_layers",
                           {{inFloat8, {{"quant_algo", "FP8"}}}, {inFloat4, {{"quant_algo", "NVFP4"}}}}}}));
        };
        QCOMPARE(mixed("model.layers.1", "q_proj"), "NVFP4,NVFP4,fp8,fp8,-,-");
        QCOMPARE(mixed("q_proj", "1.self_attn.q_proj"), "NVFP4,fp8,-,-,-,-");
        QCOMPARE(mixed("layers.1.mlp.e*", "*_proj"), "NVFP4,NVFP4,-,fp8,-,-");
        QCOMPARE(mixed("*_proj", "layers.1.mlp.*"), "fp8,fp8,NVFP4,fp8,-,-");
        QCOMPARE(mixed("model.layers.1*", "lm*"), "fp8,fp8,fp8,fp8,-,NVFP4");
    }

    void expertsMayHaveFourBitsOfTheirOwn() {
        QCOMPARE(encodingsUnder(R"({"quant_method": "fp8", "expert_dtype": "fp4"})"),
                 "fp8,fp8,-,MXFP4,fp8,-");
        QCOMPARE(encodingsUnder(R"({"quant_method": "fp8", "expert_dtype": "fp4",
                                    "quantized_layers": {"layers.1.mlp.experts": {"quant_algo": "NVFP4"}}})"),
                 "fp8,fp8,-,NVFP4,fp8,-");
        VERIFY_THROWS(NotBuiltIn, "by 'mxfp4'", configOf(R"({"quant_method": "mxfp4"})"));
    }

    void settingsInATextConfigLeaveTheTowersAlone() {
        const Json config = {
            {"text_config", {{"quantization_config", parseJson(compressed(R"("num_bits": 4)"), "")}}}};
        const QuantisationConfig read = QuantisationConfig::read({config, "config.json"});
        QVERIFY(read.encodingOf({{"model.language_model.layers.0.mlp.up_proj"}, 256, 256}));
        QVERIFY(!read.encodingOf({{"model.vision_tower.layers.0.mlp.fc1"}, 256, 256}));
    }

    void formsWithoutADecoderAreNamedAndSized() {
        const std::string int4 = R"("num_bits": 4, "group_size": 32)";
        const std::map<std::string, std::string> reasons{
            {R"({"quant_method": "gptq", "bits": 3})", "GPTQ in 3 bits"},
            {R"({"quant_method": "gptq", "checkpoint_format": "bitblas"})", "packing 'bitblas'"},
            {R"({"quant_method": "gptq", "is_marlin_format": true})", "packing 'marlin'"},
            {R"({"quant_method": "gptq", "pack_dtype": "int16"})", "packing 'int16'"},
            {R"({"quant_method": "gptq", "rotation": "hadamard"})", "'rotation'"},
            {R"({"quant_method": "awq", "version": "GEMV"})", "packing 'gemv'"},
            {R"({"quant_method": "awq", "backend": "llm-awq"})", "packing 'llm-awq'"},
            {R"({"quant_algo": "NVFP4_AWQ"})", "'ModelOpt NVFP4_AWQ'"},
            {compressed(R"("num_bits": 3)"), "3-bit weights"},
            {compressed(int4, R"("format": "marlin-24", )"), "format 'marlin-24'"},
            {compressed(int4, R"("transform_config": {"config_groups": {}}, )"), "transforms"},
            {compressed(int4, R"("sparsity_config": {"format": "sparse-24-bitmask"}, )"),
             "sparse-24-bitmask"},
            {compressed(R"("symmetric": false)", R"("format": "int-quantized", )"), "zero points"}};
        for (const auto& [settings, reason] : reasons) {
            const QuantisationConfig config = configOf(settings);
            VERIFY_CONTAINS(config.obstacle, reason);
            QVERIFY2(config.encodingOf({{"layers.0.a"}, 256, 256}), settings.c_str());
        }
        VERIFY_CONTAINS(configOf(compressed(int4, R"("format": "dense", )")).obstacle, "format 'dense'");
        VERIFY_THROWS(NotBuiltIn, "by 'hqq'", configOf(R"({"quant_method": "hqq"})"));
        VERIFY_THROWS(NotBuiltIn, "6-bit", configOf(compressed(R"("num_bits": 6, "type": "float")")));
    }

    void faultyConfigsNameTheirKey() {
        VERIFY_THROWS(InputError, "bits", configOf(R"({"quant_method": "gptq", "bits": 0})"));
        VERIFY_THROWS(InputError, "weight_block_size",
                      configOf(R"({"quant_method": "fp8", "weight_block_size": [128]})"));
        VERIFY_THROWS(InputError, "not a regular expression",
                      configOf(compressed("", R"("ignore": ["re:+"], )")));
        VERIFY_THROWS(InputError, "takes too long",
                      encodingsUnder(compressed("", R"x("ignore": ["re:(.*)*(.*)*(.*)*\\d\\d\\d"], )x")));
        const Json many = std::vector<std::string>(LayerRules::mostPatterns + 1, "a*");
        VERIFY_THROWS(InputError, "limit of 4096 patterns",
                      configOf(dumpJson({{"quant_algo", "FP8"}, {"ignore", many}})));
    }

    void quantisersOwnFilesCompleteTheConfig() {
        const auto completed = [](Json config, const char* file, const char* text) {
            addQuantiserFiles(config, [&](const std::string& name) {
                return name == file ? parseJson(text, name) : Json();
            });
            return QuantisationConfig::read({config, "config.json"});
        };
        const Json none = Json::object();
        const QuantisationConfig awq =
            completed(none, "quant_config.json", R"({"w_bit": 4, "q_group_size": 64, "version": "GEMM"})");
        QCOMPARE(awq.name, "AWQ 4-bit");
        QCOMPARE(awq.usual.groupInputs, 64);
        QCOMPARE(completed(none, "quantize_config.json", "{}").name, "");
        const Json gptq = {{"quantization_config", {{"quant_method", "gptq"}, {"bits", 8}}}};
        const QuantisationConfig second =
            completed(gptq, "quantize_config.json", R"({"bits": 4, "checkpoint_format": "gptq_v2"})");
        QCOMPARE(second.name, "GPTQ 8-bit");
        QCOMPARE(second.usual.dialect, Dialect::GptqV2);
    }

    void aCheckpointOnTheHubIsSizedWithoutReadingIt() {
        const std::string path = "model.layers.0.self_attn.q_proj";
        const LinearLayer layer{{path}, 32, 32};
        const QuantisationConfig config = configOf(R"({"quant_method": "gptq", "group_size": 16})");
        for (const char* name : {"nf4_nested", "gptq_act_order", "compressed_act_order"}) {
            TensorIndex local = readSafetensors(fixture(concat("quantised/", name, "/model.safetensors")));
            TensorIndex remote = local;
            for (auto& [key, tensor] : remote) tensor.file = std::make_shared<const UnreadFile>();
            gatherPlanes(local, path, layer, config);
            gatherPlanes(remote, path, layer, config);
            Encoding expected = local.at(path + ".weight").encoding;
            expected.scaleOffset = 0;
            QVERIFY2(remote.at(path + ".weight").encoding == expected, name);
        }
    }
};

LAYERLANE_SUITE(QuantisationTest)

}  // namespace layerlane::test

#include "quantisation_test.moc"
