#include <array>
#include <set>

#include "tests/engine/patterned_model.h"

namespace layerlane::test {

/// Holds each family to what transformers does when one key of its config changes.
class ConfigKeysTest : public QObject {
    Q_OBJECT

    /// How far our output's sums are from those recorded.
    static double distance(const Json& config, const Json& sums) {
        const TemporaryFolder folder;
        OpenModel model(writePatternedModel(config, folder.path()));
        const at::Tensor output = generate(model, {{"", Placement::cpu()}}, patternedInputs(model)).logits;
        return largestDifference(sumsOf(output), at::tensor(sums.get<std::vector<double>>(), at::kDouble));
    }

    /// The script counts a key as moving the output from the same distance.
    static constexpr double tolerance = 3e-5;

    /// In some families transformers ignores the first unless the rope is scaled, and reads the second only
    /// in generate().
    static constexpr std::array refusedThoughHarmless{"partial_rotary_factor", "is_encoder_decoder"};

    /// Empty if the model gives those sums, or is refused in words that name `key`, if there is one.
    static std::string faultOf(const Json& config, const Json& sums, const std::string& key) {
        try {
            const double off = distance(config, sums);
            return off <= tolerance ? "" : formatNumber(off) + " off";
        } catch (const InputError& error) {
            const std::string message = error.what();
            return !key.empty() && message.find("'" + key) != std::string::npos ? "" : message;
        }
    }

    static void addClassRows() {
        std::vector<std::string> names;
        for (const Json& recorded : patternedModels()) names.push_back(recorded["name"].get<std::string>());
        addModelRows(names);
    }

private Q_SLOTS:
    void everyFamilyIsRecorded() {
        std::set<std::string> recorded;
        for (const Json& model : patternedModels())
            recorded.insert(model["config"]["model_type"].get<std::string>());
        // transformers reads Kimi K2's config as DeepSeek V3's.
        recorded.insert("kimi_k2");
        for (const auto& [type, family] : families()) QVERIFY2(recorded.contains(type), type.c_str());
    }

    void harmlessKeysStillRun_data() { addClassRows(); }
    void harmlessKeysStillRun() {
        QFETCH(const std::string, name);
        const Json& recorded = patternedModel(name);
        Json config = recorded["config"];
        QCOMPARE_LE(distance(config, recorded["sums"]), tolerance);
        config.update(recorded["harmless"]);
        config["a_key_that_nobody_reads"] = true;
        for (const char* key : refusedThoughHarmless) {
            if (!recorded["config"].contains(key)) config.erase(key);
        }
        // Some decoders' own masks happen to override this, but it is refused in all of them alike.
        if (config.value("is_causal", Json()) == false &&
            buildModel(JsonView(recorded["config"], "config"), {})->traits().isDecoder)
            config.erase("is_causal");
        const std::string fault = faultOf(config, recorded["sums"], "");
        QVERIFY2(fault.empty(), fault.c_str());
    }

    void eachOtherKeyIsHonouredOrRefusedByName_data() { addClassRows(); }
    void eachOtherKeyIsHonouredOrRefusedByName() {
        QFETCH(const std::string, name);
        const Json& recorded = patternedModel(name);
        std::string faults;
        for (const Json& change : recorded["changes"]) {
            const auto key = change[0].get<std::string>();
            Json config = recorded["config"];
            config[key] = change[1];
            const std::string fault = faultOf(config, change[2], key);
            if (!fault.empty()) faults += concat("\n", key, " = ", dumpJson(change[1]), ": ", fault);
        }
        QVERIFY2(faults.empty(), faults.c_str());
    }

    void mistralsLayerTypesAreHonouredRatherThanRefused() {
        const Json& recorded = patternedModel("MistralForCausalLM");
        int tried = 0;
        for (const Json& change : recorded["changes"]) {
            if (change[0] != "layer_types") continue;
            Json config = recorded["config"];
            config["layer_types"] = change[1];
            QCOMPARE_LE(distance(config, change[2]), tolerance);
            ++tried;
        }
        QCOMPARE(tried, 4);
    }

    void valuesThatChangeNothingAreNotRefused() {
        const Json& recorded = patternedModel("LlamaForCausalLM");
        for (const Json& neutral :
             {Json{{"is_causal", true}}, Json{{"sliding_window", nullptr}}, Json{{"sliding_window", 64}},
              Json{{"layer_types", Json::array({"full_attention", "full_attention"})}},
              Json{{"per_layer_config", Json::object()}}}) {
            Json config = recorded["config"];
            config.update(neutral);
            QCOMPARE_LE(distance(config, recorded["sums"]), tolerance);
        }
    }
};

LAYERLANE_SUITE(ConfigKeysTest)

}  // namespace layerlane::test

#include "config_keys_test.moc"
