#pragma once

#include "core/report/view/problems.h"
#include "ui/state/document.h"

// Each of these is one labelled step that can be undone.
namespace layerlane::ui::edits {

void move(Document& document, const ModuleIds& modules, Lane lane);
/// `promptOn` is a GPU only if `device` is the CPU.
void runOn(Document& document, const ModuleIds& modules, Lane device, Lane promptOn = Lane::cpu());
void storeAs(Document& document, const ModuleIds& modules, Precision precision);
/// Does nothing where withCacheMoved() gives nothing.
void moveCache(Document& document, Lane from, Lane to);
/// Every layer's, on whichever lane.
void storeCacheAs(Document& document, CachePrecision precision);
/// Unpins them if all are pinned.
void togglePin(Document& document, const ModuleIds& modules);
bool arePinned(const Document& document, const ModuleIds& modules);
void placeAutomatically(Document& document, Strategy strategy, bool forAccelerate);
void setFused(Document& document, bool fused);
/// Every plan follows the choices that changed.
void chooseSpeedups(Document& document, const Speedups& speedups);
void importPlan(Document& document, const Plan& imported);
void applyFix(Document& document, const Problem::Fix& fix);
/// Turns to a plan with these placements and that context. It takes the place of one that has the placements
/// `replaced`, or else is added under `name`.
void adoptPlan(Document& document, const std::string& name, const Plan& plan, int64_t context,
               const Plan& replaced = {});

/// Null means this computer.
void describeMachine(Document& document, const Json& description);
/// Nothing restores the default.
void setBudget(Document& document, Lane lane, std::optional<int64_t> bytes);
/// Throws InputError if the machine lacks one of the lanes.
void setBudgets(Document& document, const std::map<Lane, int64_t>& budgets);
void setBufferedReads(Document& document, bool buffered);
void addComputer(Document& document, const AddedHost& added);
/// Every plan takes its blocks back to this computer.
void removeComputer(Document& document, Host host);
void addSimulatedGpu(Document& document, int64_t capacity);
void removeLastSimulatedGpu(Document& document);

/// Makes a copy of the active plan, and turns to it.
void duplicatePlan(Document& document);
void switchPlan(Document& document, size_t index);
/// A number is added to a name that is taken.
void renamePlan(Document& document, size_t index, const QString& name);
/// Unless it is the only one.
void deletePlan(Document& document, size_t index);

}  // namespace layerlane::ui::edits
