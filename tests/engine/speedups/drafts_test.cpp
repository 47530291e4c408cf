#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/decode/draft_reader.h"
#include "core/plan/cost/fit.h"
#include "core/plan/speedup_edits.h"
#include "tests/engine/speedups/support.h"

namespace layerlane::test {

class DraftsTest : public GpuSuite {
    Q_OBJECT

    static at::Tensor asIds(const std::vector<int64_t>& tokens) {
        return at::tensor(tokens, at::kLong).unsqueeze(0);
    }

    static TokenTree randomTree(int64_t root, int64_t deepest, std::mt19937& random) {
        TokenTree tree(root);
        for (int last = 0; tree.size() < 11;) {
            const std::vector<int> path = tree.pathTo(last);
            const size_t depth = random() % 3 == 0 ? random() % path.size() : path.size() - 1;
            last =
                tree.add(path[std::min<size_t>(depth, deepest - 1)], 3 + static_cast<int64_t>(random() % 47));
        }
        return tree;
    }

    static ModelReference withDraft(ModelReference model, const ModelReference& draft) {
        model.draft = {DraftModel::Kind::Path, draft.location};
        return model;
    }

    /// A copy of a fixture model whose checkpoint has a draft head (tests/reference/make_draft_heads.py).
    static ModelReference withHead(const std::string& name, const TemporaryFolder& folder) {
        const std::filesystem::path copy = copyOfModel(name, folder.path());
        std::vector<std::pair<std::string, at::Tensor>> tensors;
        for (const auto& file :
             {copy / "model.safetensors", fixture("draft_heads/" + name + ".safetensors")}) {
            for (const auto& [key, location] : readSafetensors(file)) {
                if (key != "logits") tensors.emplace_back(key, readTensor(location).clone());
            }
        }
        saveTensors(copy / "model.safetensors", tensors);
        return {
            .kind = ModelReference::Kind::Path, .location = utf8(copy), .draft = {DraftModel::Kind::Head}};
    }

    /// Runs with every guess that `source` gives and without any, and requires the same logits of both.
    static void compareWithPlain(OpenModel& model, const Plan& plan, DraftSource source,
                                 const RunInputs& inputs, DraftReport& report) {
        model.allow({}, freeChecking(source));
        const Generated drafted = generate(model, plan, inputs);
        report += drafted.result.drafts;
        const Fit fit(Layout(model.outline(), plan), detectMachine().with(gpuSettings()), inputs.shape());
        for (const auto& [lane, peak] : drafted.result.peakBytes)
            QCOMPARE_LE(peak, fit.lanes().at(lane).total());

        model.allow({}, {});
        const Generated plain = generate(model, plan, inputs);
        QCOMPARE(plain.result.drafts.guessed, 0);
        QCOMPARE(drafted.result.sequences, plain.result.sequences);
        QVERIFY(drafted.logits.equal(plain.logits));
        QCOMPARE(drafted.result.passes + drafted.result.drafts.accepted, plain.result.passes);
    }

private Q_SLOTS:
    void aPassGivesEachGuessTheLogitsOfASingleStep_data() { addModelRows(); }
    void aPassGivesEachGuessTheLogitsOfASingleStep() {
        QFETCH(const std::string, name);
        if (isOnCard()) QSKIP("Only a CPU's answer is promised to the bit.");
        std::mt19937 random(8);
        std::vector<int64_t> prompt{5, 8, 13, 21, 34, 3, 7};
        // Its rotary frequencies change after eight tokens, and no pass goes across that.
        if (name == "phi3_long") prompt.insert(prompt.end(), {4, 6});
        for (const std::string dtype : {"float32", "bfloat16"}) {
            OpenModel model(fixtureModel(name, dtype));
            if (!model.module().checksGuesses()) QSKIP("This family checks no guesses.");
            const auto precision = dtype == "float32" ? CachePrecision::Model : CachePrecision::Int8;
            const Plan plan = randomPlan(model.outline(), {Lane::cpu()}, random);
            model.place(withCacheAs(plan, Layout(model.outline(), plan), precision));
            const c10::InferenceMode inference;
            const auto stepwise = [&](const std::vector<int64_t>& tokens) {
                Session session(model.module(), 32, 512, &model.sessionPlan());
                at::Tensor logits = session.feed({asIds(prompt)});
                for (const int64_t token : tokens) logits = session.feed({asIds({token})});
                return logits;
            };
            Session session(model.module(), 32, 512, &model.sessionPlan());
            session.feed({asIds(prompt)});
            std::vector<int64_t> kept;
            for (int round = 0; round < 2 && session.roomForGuesses() > 0; ++round) {
                const TokenTree tree =
                    randomTree(9 + round, std::min<int64_t>(session.roomForGuesses(), 6), random);
                const at::Tensor logits = session.check(tree);
                const auto textAt = [&](int node) {
                    std::vector<int64_t> text = kept;
                    for (const int step : tree.pathTo(node)) text.push_back(tree.tokens()[step]);
                    return text;
                };
                for (const int node : {0, 3, 7, 10})
                    QVERIFY(logits.narrow(1, node, 1).equal(stepwise(textAt(node))));
                const int reached = static_cast<int>(random() % 11);
                const std::vector<int> path = tree.pathTo(reached);
                for (const int node : std::span(path).subspan(1)) session.keep(node);
                kept = textAt(reached);
            }
            QVERIFY(!kept.empty());
            kept.push_back(11);
            QVERIFY(session.feed({asIds({11})}).equal(stepwise(kept)));
        }
    }

    void guessesFromTheTextAndFromStandInsNeverChangeTheAnswer_data() { addModelRows(widenedModels); }
    void guessesFromTheTextAndFromStandInsNeverChangeTheAnswer() {
        QFETCH(const std::string, name);
        if (isOnCard()) QSKIP("Only a CPU's answer is promised to the bit.");
        const TemporaryFolder folder;
        OpenModel model(wideModel(name, folder.path()));
        std::mt19937 random(9);
        DraftReport fromText;
        DraftReport fromStandIns;
        for (const double temperature : {0.0, 0.9}) {
            RunInputs inputs = repeatingInputs(16);
            inputs.sampling = {.temperature = temperature, .seed = 3};
            const Plan plan = randomPlan(model.outline(), {Lane::cpu()}, random);
            compareWithPlain(model, plan, DraftSource::Text, inputs, fromText);
            compareWithPlain(model, withDrafts(plan, DraftChoice::Self), DraftSource::StandIns, inputs,
                             fromStandIns);
        }
        QVERIFY(fromText.guessed > 0 && fromText.draftSteps == 0);
        QVERIFY(fromStandIns.accepted > 0 && fromStandIns.accepted < fromStandIns.guessed);
    }

    void onGpusTheTokensStayTheSameAndWithinTheFit() {
        const TemporaryFolder folder;
        OpenModel model(wideModel("qwen3_5", folder.path()));
        std::mt19937 random(10);
        const RunInputs inputs = repeatingInputs(12);
        const Plan plan =
            withDrafts(randomPlan(model.outline(), {gpuLane(0), gpuLane(1)}, random), DraftChoice::Self);
        const Generated plain = generate(model, plan, inputs);
        model.allow({}, freeChecking(DraftSource::StandIns));
        const Generated drafted = generate(model, plan, inputs);
        QVERIFY(drafted.result.drafts.accepted > 0);
        QCOMPARE(drafted.result.sequences, plain.result.sequences);
        const Fit fit(Layout(model.outline(), plan), detectMachine().with(gpuSettings()), inputs.shape());
        for (const auto& [lane, peak] : drafted.result.peakBytes)
            QCOMPARE_LE(peak, fit.lanes().at(lane).total());
    }

    void aSmallerModelHasItsOwnPlaceAndChangesNothing_data() {
        addModelRows({"qwen2", "qwen3_next", "mistral"});
    }
    void aSmallerModelHasItsOwnPlaceAndChangesNothing() {
        QFETCH(const std::string, name);
        std::mt19937 random(11);
        for (const std::string& draft : {name, std::string("nemotron_h")}) {
            OpenModel model(withDraft(fixtureModel(name), fixtureModel(draft)));
            QVERIFY(model.outline().find("draft.lm_head"));
            DraftReport report;
            compareWithPlain(model, randomPlan(model.outline(), {Lane::cpu()}, random), DraftSource::Draft,
                             repeatingInputs(20), report);
            // A model that is its own draft is always right.
            QCOMPARE_GE(report.accepted, draft == name ? 14 : 0);
            QVERIFY(report.draftSteps > 0);
        }
    }

    void aDraftHeadPredictsAsInTransformersAndChangesNothing_data() {
        addModelRows({"qwen3_next", "qwen3_5", "deepseek_v3", "glm4_moe"});
    }
    void aDraftHeadPredictsAsInTransformersAndChangesNothing() {
        QFETCH(const std::string, name);
        const TemporaryFolder folder;
        OpenModel model(withHead(name, folder));
        std::mt19937 random(12);
        const Plan plan = randomPlan(model.outline(), {Lane::cpu()}, random);
        DraftReport report;
        compareWithPlain(model, plan, DraftSource::Draft, repeatingInputs(20), report);
        QVERIFY(report.draftSteps > 0);

        const c10::InferenceMode inference;
        const at::Tensor ids = expectedTensor(name, "input_ids")[0].contiguous();
        const std::span text(ids.const_data_ptr<int64_t>(), static_cast<size_t>(ids.numel()));
        Session session(model.module(), 32, 512, &model.sessionPlan());
        DraftReader reader(session);
        session.feed({.ids = ids.slice(0, 0, -1).unsqueeze(0),
                      .hidden = [&](const at::Tensor& hidden) { reader.noteHidden(0, hidden, text); }});
        const at::Tensor expected =
            readTensor(readSafetensors(fixture("draft_heads/" + name + ".safetensors")).at("logits"));
        VERIFY_CLOSE(reader.begin(DraftSource::Draft, text), expected[0][-1], 1e-4);
    }

    void aLaterTurnGoesOnFromWhatWasKept() {
        OpenModel model(withDraft(fixtureModel("qwen3_5"), fixtureModel("qwen3_5")));
        const auto converse = [&](DraftSource source) {
            model.dropKeptSession();
            model.allow({}, source == DraftSource::None ? DraftCosts() : freeChecking(source));
            RunInputs inputs = repeatingInputs(7);
            inputs.keptContext = 64;
            std::vector<int64_t> text =
                generate(model, {{"", Placement::cpu()}}, inputs).result.sequences.front();
            text.insert(text.end(), {4, 5, 6});
            inputs.ids = asIds(text);
            return generate(model, {{"", Placement::cpu()}}, inputs);
        };
        const Generated plain = converse(DraftSource::None);
        const Generated drafted = converse(DraftSource::Draft);
        QVERIFY(drafted.result.drafts.accepted > 0);
        QCOMPARE(drafted.result.cachedTokens, 14);
        QVERIFY(drafted.logits.equal(plain.logits));
    }

    void whatCannotBeADraftIsRefusedWithTheReason() {
        ModelReference model = fixtureModel("qwen3_5");
        model.draft.kind = DraftModel::Kind::Head;
        VERIFY_THROWS(InputError, "has no draft head", OpenModel{model});
        VERIFY_THROWS(InputError, "continues text", OpenModel{withDraft(model, fixtureModel("bert"))});
        VERIFY_THROWS(InputError, "cannot check guesses", OpenModel{withDraft(fixtureModel("t5"), model)});
        VERIFY_THROWS(InputError, "same tokenizer", OpenModel{withDraft(ModelReference(), model)});
    }
};

LAYERLANE_SUITE(DraftsTest)

}  // namespace layerlane::test

#include "drafts_test.moc"
