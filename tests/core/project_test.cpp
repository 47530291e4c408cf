#include "core/plan/project/project.h"

#include <locale>

#include "core/base/platform/file.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class ProjectTest : public QObject {
    Q_OBJECT

    struct GermanNumbers : std::numpunct<char> {
        char do_decimal_point() const override { return ','; }
        char do_thousands_sep() const override { return '.'; }
        std::string do_grouping() const override { return "\3"; }
    };

    const std::filesystem::path sample_ = fixture("projects/version-1.layerlane");
    TemporaryFolder folder_;
    const std::filesystem::path file_ = folder_.path() / "projects" / "copy.layerlane";

private Q_SLOTS:
    void init() {
        createFolder(file_.parent_path());
        writeTextFile(file_, readTextFile(sample_));
    }

    void anotherComputersPathsStayAsTheyAre() {
        Project::load(fixture("projects/version-1-remote.layerlane")).save(file_);
        Project project = Project::load(file_);
        QCOMPARE(project.host, "me@box:2222");
        QCOMPARE(project.model.location, "/srv/models/../vit");
        QCOMPARE(project.workload.files, std::vector<std::string>{"/srv/pictures/cat.png"});
        project.host.clear();
        project.save(file_);
        QVERIFY(!readJsonFile(file_).contains("host"));
    }

    void opensVersion1() {
        const Project project = Project::load(sample_);
        QCOMPARE(project.model,
                 (ModelReference{ModelReference::Kind::Path,
                                 utf8(std::filesystem::canonical(fixture("models/gpt2"))), "float32"}));
        QCOMPARE(
            project.machine,
            (MachineSettings{
                {{Lane::cpu(), 1 << 30}}, {64 << 20}, true, {{"name", "the server"}, {"gpus", {"t4"}}}}));
        QCOMPARE(project.plans[0].plan, (Plan{{"", {Lane::cpu(), Lane::cpu(), Precision::Int8, true}}}));
        QCOMPARE(project.workload, (Workload{"Grüße", {1, 2, 3}, 4, 1, 48}));
        QCOMPARE(project.plans.size(), 2);
        QCOMPARE(project.active().plan,
                 (Plan{{"", Placement::gpu(0)}, {"transformer.h.1", Placement::disk(Lane::gpu(0))}}));
    }

    void onlyGgufsTypesNeedVersion2() {
        Project::load(fixture("projects/version-2.layerlane")).save(file_);
        COMPARE_JSON(readJsonFile(file_)["version"], 2);
        Project project = Project::load(file_);
        std::vector<Precision> precisions;
        for (const auto& [path, placement] : project.plans[1].plan.entries())
            precisions.push_back(placement.precision);
        QCOMPARE(precisions,
                 (std::vector{Precision::Q4_K, Precision::Q5_K, Precision::Q6_K, Precision::Q8_0}));
        project.plans.pop_back();
        project.save(file_);
        COMPARE_JSON(readJsonFile(file_)["version"], 1);
    }

    void opensVersion3AndSavesItAsItWas() {
        const std::filesystem::path sample = fixture("projects/version-3.layerlane");
        const Project project = Project::load(sample);
        QCOMPARE(project.workload.chunkTokens, 128);
        QCOMPARE(project.active().plan.find("")->cache, (CachePlacement{true, CachePrecision::Int8}));
        QCOMPARE(
            project.conversation,
            (Conversation{{"Answer briefly.", Sampling{0.7, 20, 0.9, 7, 0.05}, true, 200},
                          {{.question = "Hello", .answer = "Hi", .isLeftOut = true},
                           {R"(Grüße: print "hi")", "```python\nprint(\"hi\")\n```", "They want Python.",
                            Exchange::Ending::StopToken, Exchange::Figures{40, 12, 9, 0.25, 0.05, true}}}}));
        project.save(file_);
        QCOMPARE(readTextFile(file_), readTextFile(sample));
    }

    void onlyWhatVersion3AddedNeedsIt() {
        const Project full = Project::load(fixture("projects/version-3.layerlane"));
        for (int kept = 0; kept < 4; ++kept) {
            Project project = full;
            if (kept != 0) project.conversation = {};
            if (kept != 1) project.workload.chunkTokens = RunShape::usualChunk;
            if (kept != 2) project.active().plan = {{"", Placement::gpu(0)}};
            project.save(file_);
            COMPARE_JSON(readJsonFile(file_)["version"], kept < 3 ? 3 : 1);
            const Project saved = Project::load(file_);
            QVERIFY(saved.conversation == project.conversation && saved.workload == project.workload &&
                    saved.active().plan == project.active().plan);
        }
    }

    void opensVersion4AndSavesItAsItWas() {
        const std::filesystem::path sample = fixture("projects/version-4.layerlane");
        const Project project = Project::load(sample);
        QCOMPARE(project.model.draft,
                 (DraftModel{DraftModel::Kind::Hub, "HuggingFaceTB/SmolLM2-135M-Instruct"}));
        QCOMPARE(project.workload.speedups, (Speedups{PackChoice::All, DraftChoice::Self, false}));
        QCOMPARE(*project.active().plan.find(""), (Placement{.lane = Lane::disk(),
                                                             .promptOn = Lane::gpu(0),
                                                             .packing = Packing::Everywhere,
                                                             .hasStandIn = true}));
        project.save(file_);
        QCOMPARE(readTextFile(file_), readTextFile(sample));
    }

    void onlyWhatVersion4AddedNeedsIt() {
        for (int kept = 0; kept < 4; ++kept) {
            Project project = Project::load(fixture("projects/version-4.layerlane"));
            if (kept != 0) project.model.draft = {};
            if (kept != 1) project.workload.speedups = {};
            if (kept != 2) project.active().plan = {{"", Placement::disk()}};
            project.save(file_);
            COMPARE_JSON(readJsonFile(file_)["version"], kept < 3 ? 4 : 1);
            const Project saved = Project::load(file_);
            QVERIFY(saved.model == project.model && saved.workload == project.workload &&
                    saved.active().plan == project.active().plan);
        }
    }

    void earlierVersionsLoseNothingWhenTheyGainAConversation() {
        for (const char* name : {"version-1", "version-1-gguf", "version-1-remote", "version-2"}) {
            writeTextFile(file_, readTextFile(fixture(concat("projects/", name, ".layerlane"))));
            Json expected = readJsonFile(file_).flatten();
            expected["/version"] = 3;
            Project project = Project::load(file_);
            QCOMPARE(project.conversation, Conversation());
            project.conversation.exchanges = {{"Hello"}};
            project.save(file_);
            const Json saved = readJsonFile(file_).flatten();
            for (const auto& value : expected.items())
                COMPARE_JSON(saved.value(value.key(), Json("lost")), value.value());
        }
    }

    void unknownFieldsOfAConversationSurviveUntilTheirTurnIsReplaced() {
        Json json = readJsonFile(fixture("projects/version-3.layerlane"));
        const auto future = [](const std::string& place) {
            return Json::json_pointer("/conversation" + place + "/future");
        };
        for (const char* place : {"", "/sampling", "/turns/0", "/turns/1", "/turns/1/figures"})
            json[future(place)] = 1;
        writeTextFile(file_, dumpJson(json));
        Project project = Project::load(file_);
        project.conversation.exchanges[0].answer = "Another";
        project.conversation.settings.keepsSeed = false;
        project.save(file_);

        json = readJsonFile(file_);
        for (const char* place : {"", "/sampling", "/turns/1", "/turns/1/figures"})
            QVERIFY2(json.contains(future(place)), place);
        QVERIFY(!json.contains(future("/turns/0")) && !Project::load(file_).conversation.settings.keepsSeed);
        editFile(file_, R"("interrupted")", R"("bored")");
        VERIFY_THROWS(InputError, "'conversation.turns[0].ending'", Project::load(file_));
    }

    void savingChangesNoByteInAnyLocale() {
        const std::locale previous = std::locale::global(std::locale(std::locale(), new GermanNumbers));
        Project::load(file_).save(file_);
        std::locale::global(previous);
        QCOMPARE(readTextFile(file_), readTextFile(sample_));
    }

    void unknownFieldsSurviveAnEdit() {
        const std::vector<std::string> places = {"",
                                                 "/model",
                                                 "/machine",
                                                 "/workload",
                                                 "/plans/0",
                                                 "/plans/1",
                                                 "/plans/1/result",
                                                 "/plans/1/placements/transformer.h.1",
                                                 "/workload/sampling"};
        Json json = readJsonFile(file_);
        for (const std::string& place : places) json[Json::json_pointer(place + "/future")] = {place, 1.5};
        writeTextFile(file_, dumpJson(json));

        Project project = Project::load(file_);
        project.active().plan.assign("transformer.h.1", Placement::gpu(1));
        project.model = ModelReference::parse("owner/name");
        project.save(file_);

        json = readJsonFile(file_);
        for (const std::string& place : places)
            COMPARE_JSON(json[Json::json_pointer(place + "/future")], (Json{place, 1.5}));
        QCOMPARE(Project::load(file_).active().plan, project.active().plan);
        QCOMPARE(Project::load(file_).model, project.model);
    }

    void aWorkloadsOptionalKeysComeAndGo() {
        editFile(
            file_, R"("batch": 1)",
            R"("batch": 1, "more_prompts": ["b"], "warm_ups": 2, "repeats": 3, "sampling": {"temperature": 0.5, "top_k": 4, "top_p": 0.25, "seed": 6})");
        Project::load(file_).save(file_);
        Project project = Project::load(file_);
        QCOMPARE(project.workload, (Workload{"Grüße", {1, 2, 3}, 4, 1, 48, {"b"}, 2, 3, {0.5, 4, 0.25, 6}}));
        project.workload = Project::load(sample_).workload;
        project.save(file_);
        QCOMPARE(readTextFile(file_), readTextFile(sample_));
    }

    /// Comparing each of these with every other would take minutes.
    void thousandsOfPlansAreOpenedAndSaved() {
        constexpr size_t count = 10000;
        Project project;
        project.plans.clear();
        for (size_t index = 0; index < count; ++index) project.plans.push_back({std::to_string(index)});
        project.activeIndex = count - 1;
        project.save(file_);
        Project::load(file_).save(file_);
        QCOMPARE(readJsonFile(file_)["plans"].size(), count);
    }

    void theModelPathFollowsTheProject() {
        Project::load(file_).save(folder_.path() / "moved.layerlane");
        COMPARE_JSON(readJsonFile(folder_.path() / "moved.layerlane")["model"]["path"], "models/gpt2");
    }

    void malformedProjectsNameTheKey_data() {
        QTest::addColumn<QString>("from");
        QTest::addColumn<QString>("to");
        QTest::addColumn<QString>("message");
        QTest::newRow("newer") << R"("version": 1)" << R"("version": 6)" << "from a newer Layerlane";
        QTest::newRow("other file") << "layerlane-project" << "other" << "is not a Layerlane project";
        QTest::newRow("lane") << R"("disk")" << R"("tape")" << "'plans[1].placements.transformer.h.1.lane'";
        QTest::newRow("batch") << R"("batch": 1)" << R"("batch": 0)" << "'workload.batch' is 0";
        QTest::newRow("top-p") << R"("batch": 1)" << R"("sampling": {"top_p": 90})" << "a number from 0 to 1";
        QTest::newRow("active") << R"("mixed")" << R"("gone")" << "the name of one of the plans";
        QTest::newRow("same name") << R"("in RAM")" << R"("mixed")" << "a name that no other plan has";
        QTest::newRow("dtype") << "float32" << "int8" << "'model.dtype'";
        QTest::newRow("syntax") << "}" << "" << "is not valid JSON";
    }

    void malformedProjectsNameTheKey() {
        QFETCH(const QString, from);
        QFETCH(const QString, to);
        QFETCH(const QString, message);
        editFile(file_, from.toStdString(), to.toStdString());
        VERIFY_THROWS(InputError, "copy.layerlane", Project::load(file_));
        VERIFY_THROWS(InputError, message.toStdString(), Project::load(file_));
    }
};

LAYERLANE_SUITE(ProjectTest)

}  // namespace layerlane::test

#include "project_test.moc"
