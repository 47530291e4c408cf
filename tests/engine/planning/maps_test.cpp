#include <set>

#include "core/base/module_path.h"
#include "core/checkpoint/formats/checkpoint.h"
#include "core/plan/exchange/device_map.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/exchange/transformers_names.h"
#include "core/plan/inferred/name_tree.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// Device maps as transformers and its users write them. The names come from make_module_names.py and
/// make_transformers_names.py in tests/reference.
class MapsTest : public QObject {
    Q_OBJECT

    static Outline outlineOfFixture(const std::string& name) {
        return OpenModel(fixtureModel(name), {}, Download::Nothing).outline();
    }

    static Outline outlineOfStored(const std::string& className, const std::vector<std::string>& names) {
        TensorIndex tensors;
        // Any file will do, since nothing is read.
        const auto file = std::make_shared<const InputFile>(fixture("transformers_names.json"));
        int64_t offset = 0;
        for (const std::string& name : names)
            addTensor(tensors, name,
                      {DType::named("float32").value_or(DType()), {4}, file, offset += 16, 16});
        std::vector<OutlineModule> modules = modulesFromNames(tensors);
        modules.front().className = className;
        return Outline(std::move(modules), Naming::Stored);
    }

    static std::string lanesOf(const std::string& text, const Outline& outline,
                               const std::vector<std::string>& paths) {
        const Layout layout(outline, readDeviceMap(text, "map", outline));
        std::vector<std::string> lanes;
        lanes.reserve(paths.size());
        for (const std::string& path : paths)
            lanes.push_back(layout.laneKeyOf(outline.find(path).value_or(0)));
        return join(lanes, " ");
    }

    /// A lane that differs from module to module.
    static std::string laneFor(std::string_view path) {
        return qChecksum(QByteArrayView(path)) % 2 == 0 ? "cpu" : "disk";
    }

    /// The lane of the one entry that covers a name, as transformers finds it.
    static std::string laneInMap(const Json& map, const std::string& name) {
        std::vector<std::string> lanes;
        for (const auto& [key, lane] : map.items()) {
            if (isWithin(name, key)) lanes.push_back(lane.get<std::string>());
        }
        return lanes.size() == 1 ? lanes.front() : concat(lanes.size(), " entries for ", name);
    }

    static Json exportedAtRandom(const Outline& outline, unsigned seed) {
        std::mt19937 random(seed);
        std::vector<std::string> notes;
        return transformersDeviceMap(Layout(outline, randomPlan(outline, {Lane::cpu()}, random)), notes);
    }

    static void addFamilyRows() {
        std::vector<std::string> names = fixtureModels;
        names.insert(names.end(), taskModels.begin(), taskModels.end());
        addModelRows(names);
    }

    static std::vector<std::string> namesInTransformers(const std::string& model, const char* kind) {
        return split(readJsonFile(fixture("module_names.json"))[model][kind].get<std::string>(), ' ');
    }

private Q_SLOTS:
    void theFinestMapOfTransformersIsImported_data() { addFamilyRows(); }
    void theFinestMapOfTransformersIsImported() {
        QFETCH(const std::string, name);
        const Outline outline = outlineOfFixture(name);
        Json map = Json::object();
        for (const std::string& tensor : namesInTransformers(name, "tensors"))
            map[tensor] = laneFor(parentPath(tensor));
        for (const std::string& path : namesInTransformers(name, "weightless")) map[path] = "cpu";
        const Layout layout(outline, readDeviceMap(dumpJson(map), "map", outline));
        for (const TensorAlias& tensor : ownNames(outline)) {
            const size_t experts = tensor.name.find(".experts.");
            const size_t shard = tensor.name.find(".shard_");
            const std::string holder = experts == std::string::npos
                                           ? std::string(parentPath(tensor.name).substr(0, shard))
                                           : tensor.name.substr(0, experts) + ".experts";
            QCOMPARE(layout[tensor.owner].lane.key(),
                     outline[tensor.owner].isDormant ? "disk" : laneFor(holder));
        }
    }

    void aMapInTheCheckpointsOldNamesIsImported_data() { addModelRows({"mixtral", "vit", "gpt_neox"}); }
    void aMapInTheCheckpointsOldNamesIsImported() {
        QFETCH(const std::string, name);
        const Outline outline = outlineOfFixture(name);
        Json map = Json::object();
        int64_t onDisk = 0;
        for (const auto& [stored, tensor] : readCheckpoint(fixture("models/" + name) / "model.safetensors")) {
            map[std::string(parentPath(stored))] = laneFor(parentPath(stored));
            if (laneFor(parentPath(stored)) == "disk") onDisk += tensor.bytes;
        }
        const Layout layout(outline, readDeviceMap(dumpJson(map), "map", outline));
        for (const TensorAlias& tensor : ownNames(outline))
            onDisk -= layout[tensor.owner].lane.isDisk() ? tensor.tensor->fileBytes : 0;
        QCOMPARE(onDisk, 0);
    }

    void exportedMapsHaveTransformersNames_data() { addFamilyRows(); }
    void exportedMapsHaveTransformersNames() {
        QFETCH(const std::string, name);
        const Json map = exportedAtRandom(outlineOfFixture(name), 1);
        std::vector<std::string> names = namesInTransformers(name, "tensors");
        for (const std::string& tensor : names) QVERIFY2(Lane::parse(laneInMap(map, tensor)), tensor.c_str());
        for (const std::string& path : namesInTransformers(name, "weightless")) names.push_back(path);
        for (const auto& entry : map.items()) {
            const auto isNamed = [&](const std::string& each) { return isWithin(each, entry.key()); };
            QVERIFY2(std::ranges::any_of(names, isNamed), entry.key().c_str());
        }
    }

    void mapsOfWrappersAndOlderVersionsAreImported() {
        const Outline llama = outlineOfFixture("llama");
        const std::vector<std::string> paths{"model.embed_tokens", "model.layers.0.self_attn.q_proj",
                                             "model.layers.1", "lm_head"};
        for (const char* text :
             {"12:00 INFO [load] placed as: {'model': 'cpu', 'model.layers.1': 'disk', 'lm_head': 'disk'}.",
              "```python\nfrom_pretrained(path, device_map={‘’: “cpu”, 'model.layers.1': 'disk', 'lm_head': "
              "'disk'})\n```",
              "{'embed_tokens': 'cpu', 'layers.0': 'cpu', 'layers.1': 'disk', 'norm': 'disk'}",
              "{'base_model.model.model': 'disk', 'base_model.model.model.embed_tokens': 'cpu', "
              "'base_model.model.model.layers.0.self_attn.q_proj.base_layer': 'cpu', "
              "'base_model.model.model.layers.0.self_attn.q_proj.lora_dropout': 'cpu', "
              "'base_model.model.lm_head': 'disk'}",
              "{'_orig_mod': 'disk', '_orig_mod.model.embed_tokens': 'cpu', '_orig_mod.model.layers.0': "
              "'cpu'}",
              "{'': 'disk', 'model.embed_tokens': 'cpu', 'model.layers.0': 'cpu', "
              "'model.layers.1.self_attn.rotary_emb': 'cpu'}"})
            QCOMPARE(lanesOf(text, llama, paths), "cpu cpu disk disk");
        QCOMPARE(lanesOf("{'wte': 'cpu', 'wpe': 'disk', 'h': 'disk', 'ln_f': 'disk'}",
                         outlineOfFixture("gpt2"), {"lm_head"}),
                 "cpu");
    }

    void joinedExpertsAreImportedByTheirTwoTensors() {
        QCOMPARE(lanesOf("{'': 'cpu', 'model.layers.0.mlp.experts.down_proj': 'disk', "
                         "'model.layers.0.mlp.experts.act_fn': 'disk'}",
                         outlineOfFixture("mixtral"),
                         {"model.layers.0.mlp.experts.1.up_proj", "model.layers.0.mlp.experts.1.down_proj"}),
                 "cpu disk");
    }

    void aMapForAnotherModelIsStillRefused() {
        const Outline llama = outlineOfFixture("llama");
        const auto read = [&](const char* text) { readDeviceMap(text, "map", llama); };
        VERIFY_THROWS(InputError, "names 'model.layers.9.self_attn.rotary_emb'",
                      read("{'': 0, 'model.layers.9.self_attn.rotary_emb': 0}"));
        VERIFY_THROWS(InputError, "Did you mean 'model.layers.1.mlp'",
                      read("{'': 0, 'model.layers.1.mpl': 0}"));
        VERIFY_THROWS(InputError, "leaves 'lm_head.weight' without a place", read("{'model': 0}"));
        VERIFY_THROWS(InputError, "nothing after the map", read("{'': 0}\n{'': 1}"));
    }

    void mapsGoBothWaysForModelsThatTransformersRenames() {
        const Json classes = readJsonFile(fixture("transformers_names.json"));
        for (const auto& [className, loadedAs] : classes.items()) {
            std::vector<std::string> stored;
            for (const auto& entry : loadedAs.items()) stored.push_back(entry.key());
            const Outline outline = outlineOfStored(className, stored);
            std::set<std::pair<std::string, std::string>> renamed;
            for (const TensorAlias& alias : transformersNames(outline))
                renamed.emplace(alias.tensor != nullptr ? alias.tensor->name : "", alias.name);
            const Json map = exportedAtRandom(outline, 2);
            const Layout imported(outline, readDeviceMap(dumpJson(map), "map", outline));
            for (const auto& [name, loaded] : loadedAs.items()) {
                QVERIFY2(renamed.contains({name, loaded.get<std::string>()}), name.c_str());
                QCOMPARE(laneInMap(map, loaded.get<std::string>()),
                         imported[outline.find(std::string(parentPath(name))).value_or(0)].lane.key());
            }
        }
    }

    void aTiedHeadAndAMissingPrefixAreSupplied() {
        const auto exported = [](const Outline& outline, const std::string& onCpu) {
            std::vector<std::string> notes;
            return transformersDeviceMap(
                Layout(outline, {{"", Placement::disk()}, {onCpu, Placement::cpu()}}), notes);
        };
        const Outline gemma =
            outlineOfStored("Gemma3ForConditionalGeneration",
                            {"language_model.model.embed_tokens.weight", "language_model.model.norm.weight"});
        COMPARE_JSON(exported(gemma, "language_model.model.embed_tokens"),
                     Json({{"model.language_model.embed_tokens", "cpu"},
                           {"model.language_model.norm", "disk"},
                           {"lm_head", "cpu"}}));
        const Outline bloom = outlineOfStored("BloomForCausalLM", {"word_embeddings.weight", "ln_f.weight"});
        COMPARE_JSON(
            exported(bloom, "word_embeddings"),
            Json({{"transformer.word_embeddings", "cpu"}, {"transformer.ln_f", "disk"}, {"lm_head", "cpu"}}));
        VERIFY_THROWS(InputError, "cannot follow",
                      exported(outlineOfStored("DoryForCausalLM", {"a.weight", "b.weight"}), "a"));
    }
};

LAYERLANE_SUITE(MapsTest)

}  // namespace layerlane::test

#include "maps_test.moc"
