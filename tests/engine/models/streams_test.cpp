#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/plan/cards.h"
#include "core/plan/cost/fit.h"
#include "core/plan/cost/prediction.h"
#include "core/plan/machine/machine_description.h"
#include "core/plan/planners/planner.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// What is special to the families with several residual streams. ModelsTest, PlacementTest and
/// LongPromptsTest check their answers too.
class StreamsTest : public GpuSuite {
    Q_OBJECT

    using Tensors = std::map<std::string, at::Tensor>;

    /// Copies a fixture into `parent`, with other tensors.
    static ModelReference edited(const std::string& name, const TemporaryFolder& parent,
                                 const std::function<void(Tensors&)>& edit) {
        const std::filesystem::path folder = copyOfModel(name, parent.path());
        Tensors tensors;
        for (const auto& [key, location] : readSafetensors(folder / "model.safetensors"))
            tensors[key] = readTensor(location);
        edit(tensors);
        saveTensors(folder / "model.safetensors", {tensors.begin(), tensors.end()});
        return ModelReference::parse(utf8(folder));
    }

    /// Replaces the tensors `parts` with one, `whole`.
    static void joinTensors(Tensors& tensors, const std::vector<std::string>& parts,
                            const std::string& whole) {
        std::vector<at::Tensor> pieces;
        pieces.reserve(parts.size());
        for (const std::string& part : parts) {
            pieces.push_back(tensors.at(part));
            tensors.erase(part);
        }
        tensors[whole] = at::cat(pieces);
    }

    /// How far the model's steps are from those of transformers for the fixture `name`.
    static double distance(const ModelReference& reference, const std::string& name) {
        OpenModel model(reference);
        return largestDifference(
            generate(model, {{"", Placement::disk()}}, fixtureInputs(model, name)).logits,
            expectedTensor(name, "padded_step_logits"));
    }

    static Json flashNext() {
        return {{"model_type", "qwen4_exp_text"},
                {"hidden_size", 2560},
                {"num_hidden_layers", 48},
                {"num_attention_heads", 24},
                {"linear_num_value_heads", 48},
                {"moe_intermediate_size", 640},
                {"shared_expert_intermediate_size", 640},
                {"ple_layer_ids", {2}},
                {"eos_token_id", 1},
                {"indexer_n_heads", 4},
                {"indexer_kv_heads", 1},
                {"indexer_head_dim", 128},
                {"indexer_budget", 2048},
                {"indexer_compress_ratio", 4},
                {"partial_rotary_factor", 0.25}};
    }

private Q_SLOTS:
    void aLongPaddedBatchMatchesTransformers_data() { addModelRows(streamModels); }
    void aLongPaddedBatchMatchesTransformers() {
        QFETCH(const std::string, name);
        OpenModel model(fixtureModel(name));
        const at::Tensor expected = expectedTensor(name, "long_batch_logits");
        RunInputs inputs{expectedTensor(name, "long_batch"), expectedTensor(name, "long_mask"), 0, true};
        for (const int64_t chunk : {512, 71, 7}) {
            inputs.chunkTokens = chunk;
            for (const Placement& place : {Placement::disk(), onGpu(0)})
                VERIFY_CLOSE(generate(model, {{"", place}}, inputs).logits.slice(1, -expected.size(1)),
                             expected, 1e-4);
        }
    }

    void aTurnGoesBackToWhereTheLastPromptWasMarked_data() { addModelRows(streamModels); }
    void aTurnGoesBackToWhereTheLastPromptWasMarked() {
        QFETCH(const std::string, name);
        OpenModel kept(fixtureModel(name));
        OpenModel afresh(fixtureModel(name));
        std::mt19937 random(9);
        const at::Tensor text = expectedTensor(name, "long_ids");
        const auto parting = [&](int64_t common, int64_t length) {
            return at::cat({text.slice(1, 0, common), (text.slice(1, common, length) + 1).remainder(53)}, 1);
        };
        // The mark is 16 tokens before a prompt's end: at 25 and at 34, each inside a group.
        const std::vector<std::pair<at::Tensor, int64_t>> turns{
            {parting(41, 41), 0}, {parting(37, 50), 25}, {parting(35, 45), 34}, {parting(20, 30), 0}};
        for (const auto& [ids, cached] : turns) {
            RunInputs inputs{ids, {}, 12};
            inputs.chunkTokens = 7;
            const Generated expected = generate(afresh, {{"", Placement::cpu()}}, inputs);
            inputs.keptContext = 70;
            const Generated run = generate(
                kept, randomPlan(kept.outline(), {Lane::cpu(), gpuLane(0), gpuLane(1)}, random), inputs);
            QCOMPARE(run.result.cachedTokens, cached);
            VERIFY_CLOSE(run.logits, expected.logits, 1e-4);
        }
    }

    void whatIsSavedOpensAgain_data() { addModelRows(streamModels); }
    void whatIsSavedOpensAgain() {
        QFETCH(const std::string, name);
        const TemporaryFolder parent;
        const Warnings warnings;
        OpenModel(fixtureModel(name)).save({.folder = parent.path() / "saved"});
        QCOMPARE_LE(distance(ModelReference::parse(utf8(parent.path() / "saved")), name), 1e-4);
        QCOMPARE(warnings.text, "");
    }

    void deepseekOpensUnderTheNamesThatTransformersSaves() {
        const TemporaryFolder parent;
        const ModelReference renamed = edited("deepseek_v4", parent, [](Tensors& tensors) {
            Tensors saved{{"mtp.0.norm.weight", at::ones({3})}};
            for (const auto& [name, tensor] : tensors) {
                QString own = QString::fromStdString("model." + name);
                own.replace("model.head", "head").replace(".embed.", ".embed_tokens.");
                saved[own.replace("hc_head_", "hc_head.hc_")
                          .replace("attn.kv_norm", "attn.norm")
                          .toStdString()] = tensor;
            }
            // llama.cpp keeps this table in 32 bits.
            at::Tensor& table = saved.at("model.layers.0.ffn.gate.tid2eid");
            table = table.to(at::kInt);
            tensors = saved;
        });
        const Warnings warnings;
        QCOMPARE_LE(distance(renamed, "deepseek_v4"), 1e-4);
        QCOMPARE(warnings.text, "");
    }

    void aTableMayBeOneTensorWithoutItsConstants() {
        const TemporaryFolder parent;
        const ModelReference joined = edited("qwen4_exp", parent, [](Tensors& tensors) {
            std::erase_if(tensors, [](const auto& entry) { return entry.second.scalar_type() == at::kLong; });
            const std::string table = "model.layers.2.ple.ple_embedding.ngram_embedding.";
            std::vector<std::string> shards(5);
            for (size_t shard = 0; shard < shards.size(); ++shard)
                shards[shard] = concat(table, "shard_", shard, ".weight");
            joinTensors(tensors, shards, table + "weight");
        });
        QCOMPARE_LE(distance(joined, "qwen4_exp"), 1e-4);
    }

    void aConvolutionMayBeOneTensor() {
        const TemporaryFolder parent;
        const ModelReference joined = edited("glm5_next", parent, [](Tensors& tensors) {
            const std::string mixer = "model.language_model.layers.0.self_attn.";
            joinTensors(tensors,
                        {mixer + "q_conv1d.weight", mixer + "k_conv1d.weight", mixer + "v_conv1d.weight"},
                        mixer + "conv1d.weight");
        });
        QCOMPARE_LE(distance(joined, "glm5_next"), 1e-4);
    }

    void tablesThatPointOutsideTheModelAreRefused() {
        const TemporaryFolder parent;
        const ModelReference deepseek = edited(
            "deepseek_v4", parent, [](Tensors& tensors) { tensors.at("layers.0.ffn.gate.tid2eid") += 5; });
        VERIFY_THROWS(InputError, "tid2eid' names an expert", distance(deepseek, "deepseek_v4"));
        const ModelReference qwen = edited("qwen4_exp", parent, [](Tensors& tensors) {
            tensors.at("model.layers.0.ple.ple_embedding.ngram_heads_offsets") += 8;
        });
        VERIFY_THROWS(InputError, "reaches outside its table", distance(qwen, "qwen4_exp"));
    }

    void aTableOnDiskIsReadByRows() {
        Json config = readJsonFile(fixture("models/qwen4_exp/config.json"));
        config.update({{"ngram_vocab_size_base", 4000}, {"ple_embed_dim", 6 * 160}, {"ple_layer_ids", {1}}});
        const TemporaryFolder folder;
        OpenModel model(writeModel(config, folder.path(), "float32"));
        const Plan plan{{"", Placement::cpu()}, {"model.layers.0.ple.ple_embedding", Placement::disk()}};
        RunInputs inputs{at::arange(30, 40, at::kLong).unsqueeze(0), {}, 4};
        inputs.chunkTokens = 4;
        model.place(plan, {}, PromptRoute::holdingBlocks(Layout(model.outline(), plan)));
        const RunResult result = runModel(model, inputs);
        // The table has 15 MB, of which a token needs one row for each of six heads.
        QCOMPARE(result.diskBytesPerToken, 6 * 160 * 4);
        QCOMPARE_LE(result.peakBytes.at(Lane::cpu()), mebibyte);
        const Fit fit(Layout(model.outline(), plan), detectMachine(), inputs.shape(), Holding::Always);
        QCOMPARE_LE(fit.lanes().at(Lane::cpu()).peak(), 2 * mebibyte);
    }

    void flashNextsTableIsPlannedOnDisk() {
        const Outline outline = outlineFor(flashNext());
        MachineSettings settings = MachineSettings().describing(MachineDescription::fromArgument("RTX 4090"));
        settings.budgets[Lane::cpu()] = 64 * gibibyte;
        const Machine machine = detectMachine().with(settings);
        PlanRequest request = PlanRequest::of({.context = 32768});
        request.precisions = PrecisionRules("q4_k", outline);
        const Layout layout(outline, makePlan(outline, machine, request));
        QVERIFY(Fit(layout, machine, request.fitShape).fits());
        int64_t shardsOnDisk = 0;
        for (ModuleId id = 0; id < outline.size(); ++id) {
            if (outline[id].tensors.empty() || !layout[id].lane.isDisk()) continue;
            QVERIFY2(outline[id].demands.gathersRows, outline[id].path.c_str());
            ++shardsOnDisk;
        }
        QCOMPARE_GT(shardsOnDisk, 256);
        // Those on one lane share a card, as experts do.
        const auto isOfTable = [](const Card& card) {
            return card.title.find("ngram_embedding") != std::string::npos;
        };
        QCOMPARE_LE(std::ranges::count_if(cardsOf(layout), isOfTable), 2);
        // At most 16 rows of 160 weights, and one of the embedding's.
        QCOMPARE_LE(Prediction(layout, machine, request.fitShape).token.diskBytes, 2 * (16 * 160 + 2560));
    }

    void configsAloneGiveTransformersSizes() {
        const Outline deepseek = outlineFor({{"model_type", "deepseek_v4"}});
        QCOMPARE(deepseek[rootModule].parameters, 284325869015);
        QCOMPARE(outlineFor(flashNext())[rootModule].parameters, 176943899520);
        QCOMPARE(outlineFor(
                     {{"model_type", "glm5_next_text"}, {"architectures", {"Glm5NextTextModel"}}})[rootModule]
                     .parameters,
                 312692428286);

        const auto cacheAt = [&](int64_t tokens) {
            return Fit(Layout(deepseek, {{"", Placement::cpu()}}), detectMachine(), {1, tokens})
                .lanes()
                .at(Lane::cpu())
                .cache;
        };
        // In 16 bits, 20 layers keep 512 + 128 numbers for every 4 tokens, and 23 keep 512 for every 128.
        QCOMPARE(cacheAt(65536) - cacheAt(32768), 2 * (20 * 640 * 8192 + 23 * 512 * 256));
    }
};

LAYERLANE_SUITE(StreamsTest)

}  // namespace layerlane::test

#include "streams_test.moc"
