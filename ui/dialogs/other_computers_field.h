#pragma once

#include <QDoubleSpinBox>
#include <QSpinBox>
#include <QWidget>

#include "core/plan/machine/machine_description.h"

namespace layerlane::ui {

/// How many like computers a described machine has, and their network. Unlike ones come only from a file, and
/// are kept as they are.
class OtherComputersField : public QWidget {
    Q_OBJECT

public:
    OtherComputersField();

    /// It emits nothing.
    void display(const MachineDescription& machine);
    std::vector<DescribedHosts> beside(const MachineDescription& first) const;

signals:
    void changed();

private:
    QSpinBox* count_;
    QDoubleSpinBox* gigabits_;
    QDoubleSpinBox* delay_;
    std::string name_;
    std::vector<DescribedHosts> unlike_;
};

}  // namespace layerlane::ui
