#pragma once

#include <QString>

#include "core/plan/project/project.h"

// The project that the workbench opens next, for each thing that the user can choose. All may throw
// InputError.
namespace layerlane::ui {

/// A plain path is this computer's, while a Hub model or the demo can be had on any. A new project takes the
/// description and the added computers of `usual`.
Project projectNamed(const std::string& text, const QString& currentHost, const MachineSettings& usual);
Project withModel(Project project, const QString& model);
Project withChosenAdapter(Project project, const std::string& text);
Project withChosenDraft(Project project, const std::string& text);
Project movedTo(Project project, const QString& host);

}  // namespace layerlane::ui
