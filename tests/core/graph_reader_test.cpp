#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/graph/archive.h"
#include "core/graph/graph_model.h"
#include "core/graph/input_sizes.h"
#include "core/graph/size_guards.h"
#include "core/graph/torch_export_command.h"
#include "core/plan/cost/fit.h"
#include "tests/support/graph_files.h"
#include "tests/support/memory_files.h"

namespace layerlane::test {

/// The archives are PyTorch's own (tests/reference/make_graphs.py).
class GraphReaderTest : public QObject {
    Q_OBJECT

    static GraphArchive archiveAt(const std::filesystem::path& path) {
        return GraphArchive::read(std::make_shared<const InputFile>(path));
    }

    static GraphModel modelAt(const std::filesystem::path& path) {
        const GraphArchive archive = archiveAt(path);
        return {archive.graph.value_or(Graph()), JsonView(archive.notes, "notes"), "none are beside it."};
    }

    static GraphModel modelOf(const std::string& name) {
        return modelAt(fixture("graphs/" + name + "/model.pt2"));
    }

    static const OutlineModule& moduleAt(const GraphModel& model, const std::string& path) {
        return model.summary.outline[model.summary.outline.find(path).value_or(rootModule)];
    }

    static LaneUse useOfRam(const Outline& outline, const RunShape& shape) {
        return Fit(Layout(outline, {{"", Placement::cpu()}}), Machine(), shape).lanes().at(Lane::cpu());
    }

private Q_SLOTS:
    void theTreeHasPythonsPathsAndClasses() {
        const GraphModel model = modelOf("resnet");
        QCOMPARE(moduleAt(model, "").className, "ResNetForImageClassification");
        QCOMPARE(moduleAt(model, "resnet.encoder.stages").className, "ModuleList");
        QCOMPARE(moduleAt(model, "resnet.encoder.stages.1.layers.1").className, "ResNetBottleNeckLayer");
        QCOMPARE(moduleAt(model, "resnet.embedder.pooler").className, "MaxPool2d");
        const OutlineModule& stem = moduleAt(model, "resnet.embedder.embedder");
        // A 7×7 convolution from three channels to eight, and a norm's scale and shift.
        QCOMPARE(stem.parameters, 8 * 3 * 7 * 7 + 2 * 8);
        QCOMPARE(model.summary.inputs,
                 std::vector<std::string>{"pixel_values: float32 [batch, 3, ~24, ~24]"});
        QCOMPARE(model.summary.whyItCannotRun, "");
        const Outline& outline = model.summary.outline;
        QCOMPARE(outline.shortName(outline.find("classifier.1").value_or(rootModule)), "classifier.1");
    }

    void weightsAreFoundWhereTheyLie() {
        const std::filesystem::path path = fixture("graphs/small/softmax.pt2");
        const TensorIndex found = modelAt(path).tensors();
        const TensorIndex expected = readSafetensors(fixture("graphs/weightless/model.safetensors"));
        QCOMPARE(found.size(), 2);
        for (const auto& [name, tensor] : expected) {
            QCOMPARE(found.at(name).shape, tensor.shape);
            QCOMPARE(bytesOfFile(path).substr(found.at(name).offset, found.at(name).bytes),
                     tensor.file->readString(tensor.offset, tensor.bytes));
        }
    }

    void tiedWeightsKeepBothNamesAndCountOnce() {
        const GraphModel model = modelOf("olmo2");
        COMPARE_JSON(model.summary.outline.tiedGroups(),
                     Json::parse(R"([["model.embed_tokens.weight", "lm_head.weight"]])"));
        const int attention = 2 * 16 * 16 + 2 * 8 * 16 + 16 + 8;
        const int layer = attention + 3 * 16 * 24 + 2 * 16;
        QCOMPARE(moduleAt(model, "").parameters, 48 * 16 + 2 * layer + 16);
    }

    void weightsThatOthersUseStayWithTheirOwners() {
        const GraphModel model = modelOf("awkward");
        // The root joins these two's matrices, and calls neither.
        QCOMPARE(moduleAt(model, "pair.left").parameters, 8 * 16 + 8);
        QCOMPARE(moduleAt(model, "attention.out_proj").parameters, 16 * 16 + 16);
        QCOMPARE(moduleAt(model, "scale").className, "Parameter");
        QCOMPARE(model.modules.modules.at(model.summary.outline.find("shared").value_or(0)).calls.size(), 2);
    }

    void theFitFollowsTheRecordedShapes() {
        const Outline outline = modelAt(fixture("graphs/small/softmax.pt2")).summary.outline;
        const int64_t more =
            useOfRam(outline, {.batch = 3000000}).peak() - useOfRam(outline, {.batch = 2000000}).peak();
        // Each row is four floats going in, three between the layers and three coming out.
        QCOMPARE_GE(more, 1000000 * 4 * (4 + 3 + 3));
        QCOMPARE_LE(more, 2 * 1000000 * 4 * (4 + 3 + 3));

        // Keys and values, of one head of eight floats, in each of two layers.
        const Outline decoder = modelOf("granite").summary.outline;
        QCOMPARE(useOfRam(decoder, {.batch = 3, .promptTokens = 40, .newTokens = 24}).cache,
                 2 * 8 * 4 * 2 * 3 * 64);
    }

    void theWindowIsSentAllThatTheFitNeeds() {
        for (const char* name : {"unet", "awkward", "olmoe"}) {
            const ModelSummary summary = modelOf(name).summary;
            const Json message = parseJson(dumpJson(summary.toJson()), "message");
            const ModelSummary sent = ModelSummary::fromJson(JsonView(message, "message"));
            const RunShape shape{.batch = 50, .promptTokens = 30};
            QCOMPARE(useOfRam(sent.outline, shape).peak(), useOfRam(summary.outline, shape).peak());
            QCOMPARE(sent.inputs, summary.inputs);
            QCOMPARE(sent.task, summary.task);
        }
    }

    void sizesAreSymPysExpressions() {
        const auto valueOf = [](const char* text) {
            const auto size = SizeExpression::parse(text);
            return size ? size->evaluate([](const std::string&, int64_t) { return 11; }) : -1;
        };
        QCOMPARE(valueOf("Add(Mul(Integer(2), Symbol('s0', positive=True, integer=True)), Integer(-1))"), 21);
        QCOMPARE(valueOf("FloorDiv(Symbol('s0', integer=True), Integer(4))"), 2);
        QCOMPARE(valueOf("TruncToInt(Mul(Float('2.5', precision=53), ToFloat(Symbol('s0'))))"), 27);
        QCOMPARE(valueOf("__import__('os')"), -1);
        QCOMPARE(valueOf("Add(Integer(1), "), -1);
    }

    void inputsMustHaveSizesThatTheGraphTakes() {
        const Graph graph = modelOf("awkward").modules.graph;
        const auto bind = [&](const std::vector<std::vector<int64_t>>& shapes) {
            return bindInputSizes(graph, shapes, "The file");
        };
        QCOMPARE(bind({{7, 64}, {7}}).at(batchSymbolOf(graph)), 7);
        QCOMPARE(bind({{1, 1}, {1}}).at(batchSymbolOf(graph)), 1);
        VERIFY_THROWS(InputError, "dimension 1 must be at most 64", bind({{7, 65}, {7}}));
        VERIFY_THROWS(InputError, "'gain' with shape [6]", bind({{7, 9}, {6}}));
        VERIFY_THROWS(InputError, "takes ids: int64 [batch, ~5]", bind({{7}, {7}}));
    }

    void aMaskWithItsOwnSymbolFollowsTheBatch() {
        const GraphModel model = modelOf("olmo2");
        QCOMPARE(model.summary.inputs.at(1), "attention_mask: int64 [batch, ~7]");
        COMPARE_JSON(Json(exampleShapes(model.modules.graph, 5)), Json::parse("[[5, 7], [5, 7]]"));
    }

    void guardsAreReadAsPythonReadsThem() {
        Graph graph;
        graph.inputs = {{"x"}};
        graph.values.resize(1);
        const auto breaks = [&](const std::string& guard) {
            graph.guards = {guard};
            return firstBrokenGuard(graph, {{1, 10}, {7}}) == guard;
        };
        QVERIFY(breaks("(L['x'].size()[1] % 4) == 0"));
        QVERIFY(!breaks("(((-13) + L['x'].size()[1]) % 4) == 1 and (-13) // 4 == -4"));
        QVERIFY(breaks("2 + 3*L['x'].size()[1] - 1 - 1 != 30"));
        QVERIFY(!breaks("L['x'].size()[0] > 5 or L['x'].size()[1] <= 10"));
        QVERIFY(breaks("L['x'].size()[0] > 5 or L['x'].size()[1] < 10"));
        QVERIFY(breaks("L['x'].size()[0] != 1"));
        QVERIFY(breaks("L['x'].size()[1] % 0 != 1"));
        for (const char* sound :
             {"(L['X'].size()[1] / L['past'][0].size()[0]) > 1.4", "math.ceil(L['x'].size()[1] / 3) == 4",
              "round(0.25*torch.sym_float(L['x'].size()[1])) == 2", "max(1, abs(-3), 2) == 3 and not (1 > 2)",
              "(L['x'].size()[1] & (-1) + L['x'].size()[1]) == 8", "-2 ** 2 == -4 and 3 < 1 << 2",
              "L['x'].stride()[0] == 99"})
            QVERIFY2(!breaks(sound), sound);
        for (const char* unread : {"L['y'].size()[0] == 3", "L['x'].size()[2] == 3", "len(L) == 0"}) {
            QVERIFY2(breaks(unread), unread);
            // Every guard held for the example, whose shape here has no dimensions.
            QCOMPARE(firstBrokenGuard(graph, {std::vector<int64_t>()}), "");
        }
    }

    void whatCannotRunIsStillAModel_data() {
        QTest::addColumn<std::string>("from");
        QTest::addColumn<std::string>("to");
        QTest::addColumn<std::string>("reason");
        const auto row = [](const std::string& from, const std::string& to, const std::string& reason) {
            QTest::newRow(reason.c_str()) << from << to << reason;
        };
        row(R"("major": 8)", R"("major": 9)", "schema version 9.17");
        row(R"("use_pickle": false)", R"("use_pickle": true)", "runs no pickle");
        row(R"("layout": 7)", R"("layout": 1)", "sparse tensors");
        row(R"("user_output")", R"("buffer_mutation")", "no state that a call changes");
    }

    void whatCannotRunIsStillAModel() {
        QFETCH(const std::string, from);
        QFETCH(const std::string, to);
        QFETCH(const std::string, reason);
        const TemporaryFolder folder;
        const GraphModel model = modelAt(editedGraph("small/softmax.pt2", folder.path(), {{from, to}}));
        VERIFY_CONTAINS(model.summary.whyItCannotRun, reason);
        QCOMPARE(moduleAt(model, "0").parameters, 3 * 4 + 3);
        QCOMPARE_GE(useOfRam(model.summary.outline, {}).weights, 4 * (3 * 4 + 3));
    }

    void trainingModeIsNoted() {
        VERIFY_CONTAINS(modelAt(fixture("graphs/small/training.pt2")).summary.whyItCannotRun, "in eval mode");
    }

    void damageIsRefusedWithItsCause() {
        const std::string whole = bytesOfFile(fixture("graphs/small/softmax.pt2"));
        const auto read = [](const std::string& bytes) {
            return GraphArchive::read(std::make_shared<const MemoryFile>("m.pt2", bytes));
        };
        VERIFY_THROWS(InputError, "m.pt2 is not an archive", read("Some text"));
        VERIFY_THROWS(InputError, "truncated", read(whole.substr(0, whole.size() / 2)));
        VERIFY_THROWS(InputError, "holds no exported graph",
                      archiveAt(fixture("checkpoints/small/views.pt")));

        const TemporaryFolder folder;
        const auto edited = [&](const std::string& from, const std::string& to) {
            return modelAt(editedGraph("small/softmax.pt2", folder.path(), {{from, to}}));
        };
        VERIFY_THROWS(InputError, "it lacks 'data/weights/../../x'", edited("weight_1", "../../x"));
        VERIFY_THROWS(InputError, "0.weight",
                      edited(R"({"as_int": 3}, {"as_int": 4})", R"({"as_int": 9}, {"as_int": 4})"));
        VERIFY_THROWS(InputError, "the name of an earlier result",
                      edited(R"("self", "arg": {"as_tensor": {"name": "linear")",
                             R"("self", "arg": {"as_tensor": {"name": "softmax")"));
    }

    void theExportCommandNamesTheModelAndAHelperThatIsThere() {
        const TemporaryFolder cache;
        const ScopedVariables variables({{"LAYERLANE_CACHE", utf8(cache.path())}});
        const Json config = {{"architectures", Json::array({"ResNetModel"})}};
        const ModelReference hub{ModelReference::Kind::Hub, "owner/name@v1", "float16"};
        const std::string command = torchExportCommandFor(hub, "", config);
        VERIFY_CONTAINS(command, utf8(cache.path() / "layerlane_export.py"));
        VERIFY_CONTAINS(command, " owner/name --revision=v1 --dtype=float16");
        VERIFY_CONTAINS(bytesOfFile(cache.path() / "layerlane_export.py"), "def export_module(");

        const std::filesystem::path folder = cache.path() / "a $(model)";
        VERIFY_CONTAINS(torchExportCommandFor({ModelReference::Kind::Path, utf8(folder)}, folder, config),
                        concat(" '", utf8(folder), "'"));
        QCOMPARE(torchExportCommandFor(hub, "", Json::object()), "");
    }

    void noCommandIsSuggestedThatTheHelperWouldRefuse() {
        const TemporaryFolder cache;
        const ScopedVariables variables({{"LAYERLANE_CACHE", utf8(cache.path())}});
        const auto isSuggested = [](const char* className, Json config) {
            config[config.contains("_diffusers_version") ? "_class_name" : "architectures"] =
                config.contains("_diffusers_version") ? Json(className) : Json::array({className});
            config.update({{"hidden_size", 64}, {"num_hidden_layers", 2}, {"num_attention_heads", 4}});
            return !torchExportCommandFor({ModelReference::Kind::Hub, "owner/name", ""}, "", config).empty();
        };
        QVERIFY(isSuggested("Olmo2ForCausalLM", {{"auto_map", Json::object()}}));
        QVERIFY(!isSuggested("InventedForCausalLM", Json::object()));
        QVERIFY(!isSuggested("InventedModel", {{"auto_map", Json::object()}}));
        QVERIFY(!isSuggested("Lfm2ForCausalLM", {{"layer_types", Json::array({"conv", "full_attention"})}}));
        QVERIFY(
            !isSuggested("MambaForCausalLM", {{"model_type", "mamba"}, {"state_size", 16}, {"expand", 2}}));
        QVERIFY(!isSuggested("LlavaForConditionalGeneration",
                             {{"text_config", {{"quantization_config", {{"quant_method", "fp8"}}}}}}));
        QVERIFY(isSuggested("UNet2DModel", {{"_diffusers_version", "1"}, {"sample_size", 32}}));
        QVERIFY(!isSuggested("AutoencoderKL", {{"_diffusers_version", "1"}, {"sample_size", 32}}));
        VERIFY_CONTAINS(torchExportPackagesFor({{"_diffusers_version", "1"}}),
                        "transformers accelerate diffusers");
    }
};

LAYERLANE_SUITE(GraphReaderTest)

}  // namespace layerlane::test

#include "graph_reader_test.moc"
