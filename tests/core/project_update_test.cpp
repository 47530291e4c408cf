#include "core/plan/project/project_update.h"

#include <future>

#include "core/base/platform/file.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class ProjectUpdateTest : public QObject {
    Q_OBJECT

    using Names = std::vector<std::string>;

    TemporaryFolder folder_;
    const std::filesystem::path file_ = folder_.path() / "p.layerlane";
    const Plan onCpu_{{"", Placement::cpu()}};
    const Plan onDisk_{{"", Placement::disk()}};
    const Plan mixed_{{"", Placement::cpu()}, {"lm_head", Placement::disk()}};

    Names namesInFile() const {
        Names names;
        for (const NamedPlan& plan : Project::load(file_).plans) names.push_back(plan.name);
        return names;
    }

    static Project withPlan(Project project, const Plan& plan) {
        project.active().plan = plan;
        project.active().result = nullptr;
        return project;
    }

    /// As a job does that was given the model, and not the project.
    std::string add(const Project& finished,
                    ProjectUpdate::Otherwise otherwise = ProjectUpdate::Otherwise::Refuse) const {
        return ProjectUpdate(file_, {}, otherwise).save({}, finished);
    }

private Q_SLOTS:
    void init() {
        Project project;
        project.workload.prompt = "Mine";
        project.machine.budgets[Lane::cpu()] = 1000;
        project.plans = {{"default", onCpu_, {{"prefill_seconds", 1}}}, {"slow", onDisk_}};
        project.save(file_);
    }

    void aPlanIsAddedBesideTheOthers() {
        editFile(file_, R"("name": "slow")", R"("name": "slow", "note": "keep")");
        Project finished = withPlan({}, mixed_);
        finished.workload.batch = 3;
        QCOMPARE(add(finished), "default 2");
        QCOMPARE(add(finished), "default 2");
        QCOMPARE(namesInFile(), (Names{"default", "slow", "default 2"}));
        const Project saved = Project::load(file_);
        QCOMPARE(saved.active().plan, mixed_);
        QCOMPARE(saved.workload.batch, 3);
        QCOMPARE(saved.workload.prompt, "Mine");
        QCOMPARE(saved.machine.budgets.at(Lane::cpu()), 1000);
        COMPARE_JSON(readJsonFile(file_)["plans"][1]["note"], "keep");

        QCOMPARE(add(withPlan({}, onCpu_)), "default");
        COMPARE_JSON(Project::load(file_).active().result["prefill_seconds"], 1);
    }

    void theFilesConversationIsKeptAndOneWithoutTakesTheJobs() {
        Project finished = withPlan({}, mixed_);
        finished.conversation.exchanges = {{"The job's"}};
        add(finished);
        QCOMPARE(Project::load(file_).conversation, finished.conversation);

        const Project start = Project::load(file_);
        Project theirs = start;
        theirs.conversation.exchanges.push_back({"Asked during the job"});
        theirs.save(file_);
        ProjectUpdate(file_, file_, ProjectUpdate::Otherwise::Refuse).save(start, withPlan(start, onDisk_));
        add(finished);
        QCOMPARE(Project::load(file_).conversation, theirs.conversation);
    }

    void whatChangedDuringTheJobIsKept() {
        const ProjectUpdate update(file_, file_, ProjectUpdate::Otherwise::Refuse);
        const Project start = Project::load(file_);
        Project theirs = start;
        theirs.plans.push_back({"new", onCpu_});
        theirs.workload.prompt = "Theirs";
        theirs.save(file_);
        QCOMPARE(update.save(start, withPlan(start, mixed_)), "default");
        QCOMPARE(namesInFile(), (Names{"default", "slow", "new"}));
        QCOMPARE(Project::load(file_).workload.prompt, "Theirs");
        QVERIFY(Project::load(file_).active().result.is_null());

        // The plan that this job began with has been edited since.
        QCOMPARE(update.save(start, withPlan(start, {{"", Placement::gpu(0)}})), "default 2");
        QCOMPARE(Project::load(file_).plans.front().plan, mixed_);

        editFile(file_, R"("version": 1)", R"("version": 6)");
        VERIFY_THROWS(InputError, "has changed since it was read", update.save(start, start));
    }

    void whatCannotBeAddedToIsLeftUnlessForced() {
        Project other;
        other.model = ModelReference::parse("owner/other");
        other.save(folder_.path() / "other.layerlane");
        editFile(file_, R"("version": 1)", R"("version": 6)");
        const std::map<std::string, std::string> reasons{
            {bytesOfFile(file_), "from a newer Layerlane"},
            {bytesOfFile(folder_.path() / "other.layerlane"), "is a project for 'owner/other'"},
            {"my notes", "is not valid JSON"}};
        for (const auto& [text, reason] : reasons) {
            writeTextFile(file_, text);
            VERIFY_THROWS(InputError, reason, add(withPlan({}, mixed_)));
            QCOMPARE(bytesOfFile(file_), text);
            add(withPlan({}, mixed_), ProjectUpdate::Otherwise::Replace);
            QCOMPARE(namesInFile(), Names{"default"});
        }
    }

    void jobsThatEndTogetherAllKeepTheirPlans() {
        std::vector<std::future<std::string>> jobs;
        jobs.reserve(3);
        for (int gpu = 0; gpu < 3; ++gpu)
            jobs.push_back(std::async(
                std::launch::async, [this, gpu] { return add(withPlan({}, {{"", Placement::gpu(gpu)}})); }));
        for (auto& job : jobs) job.get();
        QCOMPARE(namesInFile().size(), 5);
    }
};

LAYERLANE_SUITE(ProjectUpdateTest)

}  // namespace layerlane::test

#include "project_update_test.moc"
