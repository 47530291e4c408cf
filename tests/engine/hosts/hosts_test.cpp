#include "core/engine/run/verify.h"
#include "tests/engine/hosts/hosts_suite.h"

namespace layerlane::test {

/// Whatever the plan, several computers give the bits that one gives.
class HostsTest : public HostsSuite {
    Q_OBJECT

    /// Each block on a random computer, and each of its modules on a random lane there.
    static Plan randomSpread(const Outline& outline, std::mt19937& random) {
        const std::array hosts{Host(), attic(), barn()};
        const Plan local = randomPlan(outline, {Lane::cpu()}, random);
        Plan plan = local;
        for (const ModuleId block : outline[outline.blockList()].children) {
            const Host host = hosts.at(random() % hosts.size());
            for (const ModuleId id : outline.subtree(block)) {
                if (!outline[id].tensors.empty())
                    plan.set(outline[id].path, local.find(outline[id].path)->onHost(host));
            }
        }
        return plan;
    }

    static RunInputs promptOf(int64_t tokens, int64_t chunkTokens, int64_t newTokens = 4) {
        RunInputs inputs{
            at::arange(tokens, at::kLong).mul_(7).remainder_(50).add_(3).unsqueeze(0), {}, newTokens};
        inputs.chunkTokens = chunkTokens;
        return inputs;
    }

    /// The seconds for which both computers computed at once.
    static double overlapOf(const std::vector<Span>& spans, Host first, Host second) {
        const auto computesOn = [](const Span& span, Host host) {
            return span.kind == Span::Kind::Compute && span.lane.host() == host;
        };
        double seconds = 0;
        for (const Span& one : spans) {
            for (const Span& other : spans) {
                if (computesOn(one, first) && computesOn(other, second))
                    seconds +=
                        std::max(std::min(one.end(), other.end()) - std::max(one.start, other.start), 0.0);
            }
        }
        return seconds;
    }

    std::unique_ptr<Engine> engine_;

private Q_SLOTS:
    void init() {
        if (!engine_) engine_ = std::make_unique<Engine>(1);
    }

    void randomPlansGiveOneComputersLogits_data() {
        QTest::addColumn<QString>("name");
        QTest::addColumn<QString>("changes");
        QTest::newRow("dense") << "smollm2" << "{}";
        QTest::newRow("mixture") << "qwen3_moe" << R"({"num_hidden_layers": 7})";
        QTest::newRow("hybrid") << "qwen3_next" << R"({"num_hidden_layers": 8, "layer_types": null})";
    }
    void randomPlansGiveOneComputersLogits() {
        QFETCH(const QString, name);
        QFETCH(const QString, changes);
        const TemporaryFolder folder;
        const ModelReference model =
            modelLike(name.toStdString(), parseJson(changes.toStdString(), "changes"), folder.path());
        std::mt19937 random(7);
        int onAllThree = 0;
        for (int trial = 0; trial < 12; ++trial) {
            RunInputs inputs = promptOf(21, trial % 3 == 0 ? 512 : 4);
            inputs.allLogits = trial % 4 == 1;
            const Generated alone = runAlone(*engine_, model, inputs);
            const Outline& outline = engine_->use(model).outline();
            const Plan plan = randomSpread(outline, random);
            const Layout layout(outline, plan);
            onAllThree += otherHostsOf(layout).size() == 2 ? 1 : 0;
            const Generated spread = runPlan(*engine_, model, plan, inputs);
            QVERIFY(alone.logits.isfinite().all().item<bool>() && spread.logits.equal(alone.logits));
            QVERIFY(spread.result.routing == alone.result.routing);
            const Fit fit(layout, engine_->machine().with(withBoth()), inputs.shape());
            QCOMPARE(spread.result.peakBytes.size(), otherHostsOf(layout).size() + 1);
            for (const auto& [lane, bytes] : spread.result.peakBytes)
                QVERIFY2(bytes <= fit.lanes().at(lane).peak(), lane.label().c_str());
        }
        QVERIFY(onAllThree > 6);
    }

    void everyFamilyIsSpreadOrSaysWhyNot_data() { addModelRows(); }
    void everyFamilyIsSpreadOrSaysWhyNot() {
        QFETCH(const std::string, name);
        const ModelReference reference = fixtureModel(name);
        OpenModel& model = engine_->use(reference);
        const Plan plan = goingRound(model.outline(), {attic(), barn()});
        RunInputs inputs = fixtureInputs(model, name);
        inputs.chunkTokens = 3;
        if (model.outline()[model.outline()[model.outline().blockList()].parent].demands.linksBlocks) {
            VERIFY_THROWS(InputError, "share more than the hidden state",
                          runPlan(*engine_, reference, plan, inputs));
            return;
        }
        const at::Tensor alone = runAlone(*engine_, reference, inputs).logits;
        QVERIFY(runPlan(*engine_, reference, plan, inputs).logits.equal(alone));
    }

    void gpusOfOtherComputersWorkAsThisOnesDo() {
        const ModelReference model = fixtureModel("smollm2");
        MachineSettings settings = withBoth();
        settings.simulatedGpus = {64 * mebibyte};
        const RunInputs inputs = promptOf(21, 8);
        Plan plan{{"", Placement::gpu(0)}, {"model.layers.5", Placement::disk(Lane::gpu(0))}};
        const at::Tensor alone = runPlan(*engine_, model, plan, inputs, settings).logits;
        plan.set("model.layers.4", Placement::gpu(0).onHost(attic()));
        plan.set("model.layers.5", Placement::disk(Lane::gpu(0).on(attic())));
        const Generated spread = runPlan(*engine_, model, plan, inputs, settings);
        QVERIFY(spread.logits.equal(alone));
        const Fit fit(Layout(engine_->use(model).outline(), plan), engine_->machine().with(settings),
                      inputs.shape());
        const Lane card = Lane::gpu(0).on(attic());
        QVERIFY(spread.result.peakBytes.at(card) > 0 &&
                spread.result.peakBytes.at(card) <= fit.lanes().at(card).peak());
        QVERIFY(spread.result.diskBytesPerToken > 0);
    }

    void aFusedModelIsSpreadToo() {
        const ModelReference reference = fixtureModel("llama");
        OpenModel& model = engine_->open(reference);
        model.fuse();
        const at::Tensor alone = runAlone(*engine_, reference, promptOf(9, 4)).logits;
        QVERIFY(runPlan(*engine_, reference, goingRound(model.outline(), {barn()}), promptOf(9, 4))
                    .logits.equal(alone));
        engine_->close();
    }

    void chunksFollowEachOtherThroughTheComputers() {
        const TemporaryFolder folder;
        const ModelReference model = modelLike("llama",
                                               {{"num_hidden_layers", 3},
                                                {"hidden_size", 512},
                                                {"intermediate_size", 2048},
                                                {"max_position_embeddings", 4096}},
                                               folder.path());
        // Each chunk's hidden state is too large for an envelope.
        const RunInputs inputs = promptOf(3000, 300, 2);
        const at::Tensor alone = runAlone(*engine_, model, inputs).logits;
        std::vector<Span> spans;
        std::vector<int64_t> read;
        RunListeners listeners;
        listeners.trace = [&](const TracePiece& piece) {
            spans.insert(spans.end(), piece.spans.begin(), piece.spans.end());
        };
        listeners.promptTokens = [&](int64_t done, int64_t /*total*/) { read.push_back(done); };
        const Outline& outline = engine_->use(model).outline();
        const Generated spread = runPlan(*engine_, model, goingRound(outline, {Host(), attic(), barn()}),
                                         inputs, withBoth(), listeners);
        QVERIFY(spread.logits.equal(alone));
        QVERIFY(overlapOf(spans, Host(), attic()) > 0 && overlapOf(spans, attic(), barn()) > 0);
        QVERIFY(std::ranges::is_sorted(read) && read.size() > 10 && read.back() == 3000);
        // Ten chunks and a token, there and back, for each of two links.
        QCOMPARE(std::ranges::count(spans, Span::Kind::Network, &Span::kind), 44);
        const ModuleId block = outline.find("model.layers.2").value_or(rootModule);
        const RunProfile::Entry& entry = spread.profile[block];
        QVERIFY(entry.times(Phase::Generation).compute > 0 && entry.times(Phase::Generation).network > 0);
        QCOMPARE(entry.generationSteps, 1);
        QVERIFY(spread.result.networkShare > 0 && spread.result.networkShare < 1);
    }

    void guessesAreCheckedAcrossComputers_data() {
        QTest::addColumn<QString>("name");
        QTest::addColumn<int>("source");
        for (const char* name : {"llama", "qwen3_5"}) {
            for (const DraftSource source : {DraftSource::Text, DraftSource::StandIns, DraftSource::Draft})
                QTest::newRow(concat(name, ", ", nameOf(source)).c_str()) << name << static_cast<int>(source);
        }
    }
    void guessesAreCheckedAcrossComputers() {
        QFETCH(const QString, name);
        QFETCH(const int, source);
        const TemporaryFolder folder;
        at::manual_seed(3);
        ModelReference reference = wideModel(name.toStdString(), folder.path());
        if (source == static_cast<int>(DraftSource::Draft))
            reference.draft = {DraftModel::Kind::Path, reference.location};
        const at::Tensor plain = runAlone(*engine_, reference, repeatingInputs(30, Speedups::none())).logits;
        OpenModel& model = engine_->use(reference);
        const Plan plan =
            withEachEntry(goingRound(model.outline(), {attic(), barn()}), [&](Placement& place) {
                if (source != static_cast<int>(DraftSource::StandIns)) return;
                place.lane = Lane::disk().on(place.host());
                place.hasStandIn = true;
            });
        const RunInputs inputs = repeatingInputs(30);
        engine_->place(plan, withBoth(), inputs.shape());
        model.allow({}, freeChecking(static_cast<DraftSource>(source)));
        const Generated drafted = generate(model, plan, inputs);
        QVERIFY(drafted.logits.equal(plain));
        QVERIFY(drafted.result.drafts.wasTried());
        QVERIFY(source == static_cast<int>(DraftSource::Text) || drafted.result.drafts.accepted > 0);
    }

    void aConversationKeepsItsCacheOnEveryComputer_data() {
        addModelRows({"smollm2", "qwen3_next", "gemma3"});
    }
    void aConversationKeepsItsCacheOnEveryComputer() {
        QFETCH(const std::string, name);
        const ModelReference reference = fixtureModel(name);
        const auto lastLogits = [&](const Plan& plan, std::vector<int64_t>& cached) {
            RunInputs inputs;
            inputs.newTokens = 3;
            inputs.keptContext = 60;
            inputs.chunkTokens = 8;
            std::vector<at::Tensor> logits;
            // The second goes on from the first, the third parts from that near its end, and the last at
            // once.
            for (const at::Tensor& ids :
                 {promptOf(20, 8).ids, promptOf(30, 8).ids,
                  at::cat({promptOf(26, 8).ids, promptOf(9, 8).ids}, 1), promptOf(9, 8).ids - 1}) {
                inputs.ids = ids;
                const Generated turn = runPlan(*engine_, reference, plan, inputs);
                logits.push_back(turn.logits);
                cached.push_back(turn.result.cachedTokens);
            }
            return at::cat(logits, 1);
        };
        std::vector<int64_t> cachedAlone;
        std::vector<int64_t> cachedSpread;
        const at::Tensor alone = lastLogits({{"", Placement::cpu()}}, cachedAlone);
        QVERIFY(lastLogits(goingRound(engine_->use(reference).outline(), {attic(), barn()}), cachedSpread)
                    .equal(alone));
        QCOMPARE(cachedSpread, cachedAlone);
        QVERIFY(cachedSpread[1] > 0 && cachedSpread[2] > 0);
    }

    void aStoppedRunLeavesThemReadyForTheNext() {
        const ModelReference reference = fixtureModel("smollm2");
        const RunInputs inputs = promptOf(50, 2);
        const at::Tensor alone = runAlone(*engine_, reference, inputs).logits;
        OpenModel& model = engine_->use(reference);
        const Plan plan = goingRound(model.outline(), {attic(), barn()});
        engine_->place(plan, withBoth(), inputs.shape());
        std::stop_source stop;
        RunListeners listeners;
        listeners.promptTokens = [&](int64_t done, int64_t /*total*/) {
            if (done > 10) stop.request_stop();
        };
        VERIFY_THROWS(Cancelled, "Stopped", runModel(model, inputs, listeners, {.stop = stop.get_token()}));
        QVERIFY(generate(model, plan, inputs).logits.equal(alone));
    }

    void aRunTakesUpOtherLanesButNotOtherComputers() {
        const ModelReference reference = fixtureModel("smollm2");
        const RunInputs inputs = promptOf(9, 512, 8);
        const at::Tensor alone = runAlone(*engine_, reference, inputs).logits;
        const Plan plan = goingRound(engine_->use(reference).outline(), {attic(), Host()});
        int step = 0;
        std::string refusal;
        RunListeners listeners;
        listeners.replan = [&] {
            if (++step != 4) return false;
            const c10::InferenceMode ordinaryTensors(false);
            Plan next = plan;
            const auto takeUp = [&] {
                engine_->place(next, withBoth(), inputs.shape(), "It", {}, Engine::Moment::DuringRun);
            };
            next.set("model.layers.0", Placement::cpu());
            refusal = messageThrownBy<InputError>(takeUp);
            next.set("model.layers.0", Placement::disk().onHost(attic()));
            takeUp();
            return true;
        };
        const Generated spread = runPlan(*engine_, reference, plan, inputs, withBoth(), listeners);
        VERIFY_CONTAINS(refusal, "changes computers only between runs");
        QVERIFY(spread.logits.equal(alone) && spread.result.diskBytesPerToken > 0);
    }

    void verifyAndTheSearchForNaNReachThem() {
        const TemporaryFolder folder;
        const ModelReference sound = fixtureModel("llama");
        const Plan plan = goingRound(engine_->use(sound).outline(), {attic(), barn()});
        engine_->place(plan, withBoth(), promptOf(9, 4).shape());
        QCOMPARE(verifyPlan(engine_->use(sound), promptOf(9, 4), engine_->machine()).difference, 0);

        const ModelReference broken = wideModel("llama", folder.path(), [](const OutlineTensor& tensor) {
            return randomValues(tensor) * (tensor.name == "model.layers.1.mlp.up_proj.weight" ? NAN : 1);
        });
        const Warnings warnings;
        QCOMPARE(runPlan(*engine_, broken, plan, promptOf(9, 4)).result.firstNonFinite,
                 "model.layers.1.mlp.up_proj");
    }

    void aProjectConnectsOnlyToHostsThatWereEntered() {
        engine_.reset();
        QTRY_VERIFY(computers_->enginesOn("attic").empty() && computers_->enginesOn("barn").empty());
        const TemporaryFolder folder;
        const QString model = QString::fromStdString(utf8(fixture("models/smollm2")));
        const QString attic = " --host attic --host-program " + CommandLine::usualProgram();
        writeTextFile(folder.path() / "map.json", R"({"": "cpu", "model.layers.3": "attic/disk"})");
        const QString run = " --input-ids 1,2,3 --max-new-tokens 4 --json";
        const Json first =
            CommandLine(folder.path(), "run " + model + " --device-map map.json -o p.layerlane" + run + attic)
                .finish()
                .json();
        QVERIFY(first["network_share"] > 0 && first["peak_bytes"].contains("attic/cpu"));
        const std::string saved = readTextFile(folder.path() / "p.layerlane");
        QVERIFY(saved.find("layerlane-cli") == std::string::npos);

        // Not even if it says how.
        editFile(folder.path() / "p.layerlane", R"("name": "attic")",
                 concat(R"("name": "attic", "direct": true, "program": )",
                        dumpJson(CommandLine::usualProgram().toStdString())));
        QTRY_VERIFY(computers_->enginesOn("attic").empty());
        QTest::qWait(300);
        const int64_t before = computers_->bytesSentTo("attic");
        const auto refused = CommandLine(folder.path(), "run p.layerlane" + run).finish();
        QCOMPARE(refused.status, 2);
        VERIFY_CONTAINS(refused.errors, "--host attic");
        // Less than ssh's first messages.
        QVERIFY(computers_->bytesSentTo("attic") - before < 1000);
        COMPARE_JSON(CommandLine(folder.path(), "run p.layerlane" + run + attic).finish().json()["token_ids"],
                     first["token_ids"]);
    }

    void aComputerThatCannotBeAddedIsNamed() {
        const TemporaryFolder folder;
        const QString plan = "plan " + QString::fromStdString(utf8(fixture("models/smollm2")));
        VERIFY_CONTAINS(CommandLine(folder.path(), plan + " --host shut").finish().errors,
                        "could not connect to shut");
        VERIFY_CONTAINS(
            CommandLine(folder.path(), plan + " --host attic --host-program absent").finish().errors,
            "'absent' could not be started on attic");
        VERIFY_CONTAINS(CommandLine(folder.path(), plan + " --host \"a;b\"").finish().errors,
                        "is not a host");
    }
};

LAYERLANE_SUITE(HostsTest)

}  // namespace layerlane::test

#include "hosts_test.moc"
