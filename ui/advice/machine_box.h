#pragma once

#include <QComboBox>

#include "core/base/json.h"

namespace layerlane::ui {

/// Offers this computer and the user's machines, and takes a new one in words.
class MachineBox : public QComboBox {
    Q_OBJECT

public:
    MachineBox();

    /// Null means this computer.
    void display(const Json& description);
    void showPopup() override;

signals:
    void chosen(const layerlane::Json& description);
    /// The words name no machine.
    void refused(const QString& reason);

private:
    void choose(const QString& text);

    Json shown_;
};

}  // namespace layerlane::ui
