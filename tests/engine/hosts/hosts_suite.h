#pragma once

#include "core/base/platform/json_file.h"
#include "core/device/host_allocator.h"
#include "core/engine/converse/responder.h"
#include "tests/engine/command_line.h"
#include "tests/engine/speedups/support.h"
#include "tests/support/computers.h"

namespace layerlane::test {

/// Tests of an engine in this process that leads those on two other computers.
class HostsSuite : public QObject {
    Q_OBJECT

protected:
    static Host hostNamed(const std::string& name) { return Host::named(name).value_or(Host()); }
    static Host attic() { return hostNamed("attic"); }
    static Host barn() { return hostNamed("barn"); }

    /// With both computers entered.
    static MachineSettings withBoth() {
        MachineSettings settings;
        for (const std::string& name : Computers::names)
            settings.hosts.push_back(
                {hostNamed(name), "", AddedHost::Access{CommandLine::usualProgram().toStdString()}});
        return settings;
    }

    /// Everything on the CPUs, with the blocks going round those computers.
    static Plan goingRound(const Outline& outline, const std::vector<Host>& hosts) {
        Plan plan{{"", Placement::cpu()}};
        for (size_t turn = 0; const ModuleId block : outline[outline.blockList()].children)
            plan.set(outline[block].path, Placement::cpu().onHost(hosts[turn++ % hosts.size()]));
        return plan;
    }

    /// Random weights in bfloat16, for a fixture's config with those changes.
    static ModelReference modelLike(const std::string& name, const Json& changes,
                                    const std::filesystem::path& folder) {
        Json config = readJsonFile(fixture("models/" + name + "/config.json"));
        config.update(changes);
        config["dtype"] = "bfloat16";
        at::manual_seed(1);
        return writeModel(config, folder, "bfloat16", randomValues);
    }

    /// Places the engine's model, and gives the logits of each step.
    static Generated runPlan(Engine& engine, const ModelReference& reference, const Plan& plan,
                             const RunInputs& inputs, const MachineSettings& settings = withBoth(),
                             RunListeners listeners = {}) {
        OpenModel& model = engine.use(reference);
        RunShape shape = inputs.shape();
        // A conversation is placed for all of its context.
        if (inputs.keptContext > 0) shape.promptTokens = inputs.keptContext - shape.newTokens;
        engine.place(plan, settings, shape);
        std::vector<at::Tensor> logits;
        RunProfile profile(model.outline().size());
        listeners.logits = [&](const at::Tensor& step) {
            const HostUseScope apart(HostUse::Uncounted);
            logits.push_back(step.clone());
        };
        listeners.records = [&](const std::vector<CallRecord>& records) {
            for (const CallRecord& record : records) profile.add(record);
        };
        RunResult result = runModel(model, inputs, listeners);
        const HostUseScope apart(HostUse::Uncounted);
        return {std::move(result), at::cat(logits, 1), std::move(profile)};
    }

    /// The same on this computer's CPU alone. The other computers stay connected.
    static Generated runAlone(Engine& engine, const ModelReference& reference, const RunInputs& inputs) {
        return runPlan(engine, reference, {{"", Placement::cpu()}}, inputs);
    }

    static Turn turnOf(std::vector<int64_t> prompt, int64_t newTokens) {
        Turn turn;
        turn.plainPrompt = std::move(prompt);
        turn.sampling = Sampling();
        turn.maxNewTokens = newTokens;
        return turn;
    }

    std::unique_ptr<Computers> computers_;

private Q_SLOTS:
    void initTestCase() {
        SKIP_WITHOUT_COMPUTERS();
        computers_ = std::make_unique<Computers>();
    }
    void cleanupTestCase() { computers_.reset(); }
};

}  // namespace layerlane::test
