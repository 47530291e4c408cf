#pragma once

#include <QSettings>

#include <map>

#include "core/base/error.h"
#include "core/plan/machine/machine_description.h"
#include "ui/common/text.h"

// The machines that the user has described, by name.
namespace layerlane::ui {

/// One that can no longer be read is left out.
inline std::map<QString, Json> myMachines() {
    std::map<QString, Json> machines;
    const QVariantMap saved = QSettings().value("machines").toMap();
    for (auto entry = saved.begin(); entry != saved.end(); ++entry) {
        try {
            const Json description = parseJson(entry->toString().toStdString(), "The machine");
            MachineDescription::fromJson(JsonView(description, "The machine"));
            machines[entry.key()] = description;
        } catch (const InputError&) {
            continue;
        }
    }
    return machines;
}

inline QString nameOfMachine(const Json& description) {
    return toQt(JsonView(description, "The machine")["name"].textOr("")).simplified();
}

/// In place of any of the same name. One without a name is not kept.
inline void rememberMachine(const Json& description) {
    if (nameOfMachine(description).isEmpty()) return;
    QVariantMap saved = QSettings().value("machines").toMap();
    saved[nameOfMachine(description)] = toQt(dumpJson(description));
    QSettings().setValue("machines", saved);
}

inline void forgetMachine(const QString& name) {
    QVariantMap saved = QSettings().value("machines").toMap();
    saved.remove(name);
    QSettings().setValue("machines", saved);
}

}  // namespace layerlane::ui
