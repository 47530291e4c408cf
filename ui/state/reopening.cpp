#include "ui/state/reopening.h"

#include <utility>

#include "core/plan/speedup_edits.h"
#include "core/report/protocol/folder_listing.h"
#include "core/report/protocol/ssh.h"
#include "core/report/view/relinking.h"

namespace layerlane::ui {

Project withModel(Project project, const QString& model) {
    if (project.host.empty()) {
        project.model = relinked(project.model, ModelReference::parse(model.toStdString()));
    } else {
        project.model.kind = ModelReference::Kind::Path;
        project.model.location = model.toStdString();
    }
    return project;
}

Project withChosenAdapter(Project project, const std::string& text) {
    AdapterChoice& adapter = project.model.adapter;
    const AdapterChoice earlier =
        std::exchange(adapter, text.empty() ? AdapterChoice() : AdapterChoice::parse(text));
    // Another computer's path must not be resolved here.
    if (!project.host.empty() && adapter.kind == AdapterChoice::Kind::Path)
        adapter.location = protocol::withoutTilde(text);
    if (adapter == earlier) return project;
    project.losses = {};
    for (NamedPlan& plan : project.plans) plan.result = nullptr;
    return project;
}

Project withChosenDraft(Project project, const std::string& text) {
    DraftModel draft;
    if (!project.host.empty() && (text.starts_with('/') || text.starts_with('~'))) {
        draft = {DraftModel::Kind::Path, protocol::withoutTilde(text)};
    } else if (!text.empty()) {
        draft = DraftModel::parse(text);
    }
    if (std::exchange(project.model.draft, draft) == draft) return project;
    for (NamedPlan& plan : project.plans) plan.result = nullptr;
    if (text.empty()) return project;
    project.workload.speedups.draft = DraftChoice::Auto;
    // A draft leaves no use for stand-ins.
    for (NamedPlan& plan : project.plans) plan.plan = withDrafts(plan.plan, DraftChoice::Off);
    return project;
}

Project projectNamed(const std::string& text, const QString& currentHost, const MachineSettings& usual) {
    Project project;
    if (const auto address = protocol::RemoteAddress::parse(text)) {
        project.host = address->host;
        project.model = {ModelReference::Kind::Path, address->path};
        return project;
    }
    project = Project::fromArgument(text);
    if (Project::isProjectName(text)) return project;
    if (project.model.kind != ModelReference::Kind::Path) project.host = currentHost.toStdString();
    if (project.host.empty()) project.machine.described = usual.described;
    if (project.host != currentHost.toStdString()) return project;
    for (const AddedHost& added : usual.hosts) project.machine.hosts.push_back({added.host});
    return project;
}

Project movedTo(Project project, const QString& host) {
    if (std::exchange(project.host, host.toStdString()) != project.host)
        project.machine = project.machine.describing(nullptr);
    return project;
}

}  // namespace layerlane::ui
