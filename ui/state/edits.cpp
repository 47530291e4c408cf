#include "ui/state/edits.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/plan/speedup_edits.h"
#include "core/plan/stored_summary.h"
#include "core/report/view/cache_card.h"
#include "ui/common/text.h"

namespace layerlane::ui::edits {
namespace {

/// With the active plan replaced, unless the new one only spells the same placements differently.
Revision withPlan(const Document& document, const Plan& plan) {
    Revision revision = document.revision();
    if (!Layout(document.outline(), plan).placesAlike(document.layout())) revision.active().plan = plan;
    return revision;
}

/// Every plan leaves the GPUs and the computers that are gone. It stays on one that is added but has not
/// answered.
Revision withMachine(const Document& document, const MachineSettings& settings) {
    Revision revision = document.revision();
    revision.machine = settings;
    Machine machine = document.computer().with(settings);
    for (const AddedHost& added : settings.hosts) {
        if (machine.links.contains(added.host) || !settings.described.is_null()) continue;
        Machine anyLanes{{MachineLane::cpu(0, 0, 1), MachineLane::disk()}};
        for (int gpu = 0; gpu < Lane::mostGpus; ++gpu)
            anyLanes.lanes.push_back(MachineLane::simulatedGpu(gpu, 0));
        machine.add(added.host, anyLanes, {});
    }
    for (Revision::Entry& entry : revision.plans) entry.plan = withoutMissingGpus(entry.plan, machine);
    return revision;
}

std::string freeName(const Revision& revision, const std::string& wanted) {
    std::string name = wanted;
    for (int number = 2; std::ranges::count(revision.plans, name, &Revision::Entry::name) > 0; ++number)
        name = concat(wanted, " ", number);
    return name;
}

}  // namespace

void move(Document& document, const ModuleIds& modules, Lane lane) {
    document.commit(Document::tr("Move %1 to %2").arg(document.describe(modules), toQt(lane.label())),
                    withPlan(document, movedToLane(document.plan(), document.layout(), modules, lane)));
}

void runOn(Document& document, const ModuleIds& modules, Lane device, Lane promptOn) {
    const Placement place{.runsOn = device, .promptOn = promptOn};
    document.commit(
        Document::tr("Run %1 on %2").arg(document.describe(modules), toQt(place.describeDevice())),
        withPlan(document, runningOn(document.plan(), document.layout(), modules, device, promptOn)));
}

void storeAs(Document& document, const ModuleIds& modules, Precision precision) {
    const QString type =
        precision == Precision::Model ? Document::tr("the model's own type") : toQt(typeName(precision));
    document.commit(Document::tr("Store %1 as %2").arg(document.describe(modules), type),
                    withPlan(document, storedAs(document.plan(), document.layout(), modules, precision)));
}

void moveCache(Document& document, Lane from, Lane to) {
    if (const std::optional<Plan> moved = withCacheMoved(document.situation(), from, to))
        document.commit(Document::tr("Move the cache to %1").arg(toQt(to.label())),
                        withPlan(document, *moved));
}

void storeCacheAs(Document& document, CachePrecision precision) {
    const QString type = precision == CachePrecision::Model ? Document::tr("the model's own type")
                                                            : toQt(std::string(nameOf(precision)));
    document.commit(Document::tr("Store the cache as %1").arg(type),
                    withPlan(document, withCacheAs(document.plan(), document.layout(), precision)));
}

bool arePinned(const Document& document, const ModuleIds& modules) {
    return !modules.empty() &&
           std::ranges::all_of(modules, [&](ModuleId id) { return document.layout()[id].pinned; });
}

void togglePin(Document& document, const ModuleIds& modules) {
    const bool pins = !arePinned(document, modules);
    document.commit(
        (pins ? Document::tr("Pin %1") : Document::tr("Unpin %1")).arg(document.describe(modules)),
        withPlan(document, withPins(document.plan(), document.layout(), modules, pins)));
}

void placeAutomatically(Document& document, Strategy strategy, bool forAccelerate) {
    document.commit(Document::tr("Auto-place"),
                    withPlan(document, document.situation().replanned(strategy, forAccelerate)));
}

void setFused(Document& document, bool fused) {
    Revision revision = document.revision();
    revision.active().fused = fused;
    document.commit(fused ? Document::tr("Fuse") : Document::tr("Reverse fusing"), std::move(revision));
}

void chooseSpeedups(Document& document, const Speedups& speedups) {
    const Speedups& before = document.workload().speedups;
    if (speedups == before) return;
    Revision revision = document.revision();
    revision.speedups = speedups;
    for (Revision::Entry& entry : revision.plans) {
        if (speedups.pack != before.pack) entry.plan = withPacking(entry.plan, speedups.pack);
        if (speedups.draft != before.draft) entry.plan = withDrafts(entry.plan, speedups.draft);
    }
    document.commit(Document::tr("Change the speed-ups"), std::move(revision));
}

void importPlan(Document& document, const Plan& imported) {
    const Speedups& speedups = document.workload().speedups;
    document.commit(Document::tr("Import device map"),
                    withPlan(document, withDrafts(withPacking(imported, speedups.pack), speedups.draft)));
}

void applyFix(Document& document, const Problem::Fix& fix) {
    Revision revision = withPlan(document, fix.plan.value_or(document.plan()));
    for (const auto& [lane, bytes] : fix.budgets) revision.machine.budgets[lane] = bytes;
    revision.context = fix.context;
    document.commit(toQt(fix.label), std::move(revision));
}

void adoptPlan(Document& document, const std::string& name, const Plan& plan, int64_t context,
               const Plan& replaced) {
    Revision revision = document.revision();
    auto entry = std::ranges::find_if(revision.plans, [&](const Revision::Entry& each) {
        return each.name.starts_with(name) && !each.fused && (each.plan == replaced || each.plan == plan);
    });
    if (entry == revision.plans.end())
        entry = revision.plans.insert(entry, {document.newPlanId(), freeName(revision, name)});
    entry->plan = plan;
    revision.activeIndex = static_cast<size_t>(entry - revision.plans.begin());
    if (context != document.workload().context) revision.context = context;
    document.commit(Document::tr("Plan for %1").arg(toQt(name)), std::move(revision));
}

void describeMachine(Document& document, const Json& description) {
    const MachineSettings& settings = document.revision().machine;
    if (description != settings.described)
        document.commit(Document::tr("Change the machine"),
                        withMachine(document, settings.describing(description)));
}

void setBudget(Document& document, Lane lane, std::optional<int64_t> bytes) {
    Revision revision = document.revision();
    revision.machine.budgets.erase(lane);
    if (bytes) revision.machine.budgets[lane] = *bytes;
    document.commit(Document::tr("Set the budget of %1").arg(toQt(lane.label())), std::move(revision));
}

void setBudgets(Document& document, const std::map<Lane, int64_t>& budgets) {
    Revision revision = document.revision();
    for (const auto& [lane, bytes] : budgets) {
        if (document.machine().find(lane) != nullptr) {
            revision.machine.budgets[lane] = bytes;
        } else if (bytes > 0) {
            throw InputError(lane.label() + " is not in this machine. Describe a machine that has it first.");
        }
    }
    document.commit(Document::tr("Set the budgets"), std::move(revision));
}

void setBufferedReads(Document& document, bool buffered) {
    Revision revision = document.revision();
    revision.machine.bufferedReads = buffered;
    document.commit(
        buffered ? Document::tr("Read through the page cache") : Document::tr("Read past the page cache"),
        std::move(revision));
}

void addComputer(Document& document, const AddedHost& added) {
    Revision revision = document.revision();
    std::erase_if(revision.machine.hosts, [&](const AddedHost& other) { return other.host == added.host; });
    revision.machine.hosts.push_back(added);
    document.commit(Document::tr("Add %1").arg(toQt(added.host.name())), std::move(revision));
}

void removeComputer(Document& document, Host host) {
    MachineSettings settings = document.revision().machine;
    std::erase_if(settings.hosts, [host](const AddedHost& added) { return added.host == host; });
    std::erase_if(settings.budgets, [host](const auto& budget) { return budget.first.host() == host; });
    document.commit(Document::tr("Remove %1").arg(toQt(host.name())), withMachine(document, settings));
}

void addSimulatedGpu(Document& document, int64_t capacity) {
    Revision revision = document.revision();
    if (revision.machine.simulatedGpus.size() == Lane::mostGpus) return;
    revision.machine.simulatedGpus.push_back(capacity);
    document.commit(Document::tr("Add simulated GPU"), std::move(revision));
}

void removeLastSimulatedGpu(Document& document) {
    MachineSettings settings = document.revision().machine;
    if (settings.simulatedGpus.empty()) return;
    settings.simulatedGpus.pop_back();
    settings.budgets.erase(Lane::gpu(static_cast<int>(settings.simulatedGpus.size())));
    document.commit(Document::tr("Remove simulated GPU"), withMachine(document, settings));
}

void duplicatePlan(Document& document) {
    Revision revision = document.revision();
    revision.plans.push_back({document.newPlanId(),
                              freeName(revision, concat("plan ", revision.plans.size() + 1)), document.plan(),
                              document.isFused()});
    revision.activeIndex = revision.plans.size() - 1;
    document.commit(Document::tr("New plan"), std::move(revision));
}

void switchPlan(Document& document, size_t index) {
    Revision revision = document.revision();
    revision.activeIndex = index;
    const QString label = Document::tr("Switch to %1").arg(toQt(revision.active().name));
    document.commit(label, std::move(revision));
}

void renamePlan(Document& document, size_t index, const QString& name) {
    if (name.simplified().isEmpty()) return;
    Revision revision = document.revision();
    revision.plans.at(index).name.clear();
    revision.plans[index].name = freeName(revision, name.simplified().toStdString());
    document.commit(Document::tr("Rename plan"), std::move(revision));
}

void deletePlan(Document& document, size_t index) {
    Revision revision = document.revision();
    if (revision.plans.size() == 1) return;
    const QString label = Document::tr("Delete %1").arg(toQt(revision.plans.at(index).name));
    revision.plans.erase(revision.plans.begin() + static_cast<ptrdiff_t>(index));
    if (revision.activeIndex >= index && revision.activeIndex > 0) --revision.activeIndex;
    document.commit(label, std::move(revision));
}

}  // namespace layerlane::ui::edits
