#pragma once

#include <QScrollArea>

#include "core/report/view/speedup_notes.h"
#include "ui/state/workbench.h"

class QCheckBox;
class QComboBox;
class QGridLayout;
class QLabel;
class QSpinBox;

namespace layerlane::ui {

/// The ways of going faster that leave the answer as it is: for each, the user's say, what the plan makes of
/// it, and what the last run gained by it.
class SpeedupsPanel : public QScrollArea {
    Q_OBJECT

public:
    SpeedupsPanel(Workbench& workbench, Document& document, QWidget* parent = nullptr);

private:
    struct Row {
        SpeedupNote SpeedupNotes::* note;
        QLabel* title;
        QWidget* control;
        QLabel* text;
    };

    void addRow(SpeedupNote SpeedupNotes::* note, const char* name, const QString& meaning, QWidget* control);
    void chooseDrafts(int index);
    void change(const std::function<void(Speedups&)>& edit);
    void refresh();

    Workbench& workbench_;
    Document& document_;
    QGridLayout* grid_;
    std::vector<Row> rows_;
    QComboBox* pack_;
    QComboBox* drafts_;
    QCheckBox* expertCache_;
    QSpinBox* threads_;
};

}  // namespace layerlane::ui
