#pragma once

#include <QLabel>

#include "ui/advice/advice_grid.h"
#include "ui/advice/machine_box.h"
#include "ui/common/throttle.h"
#include "ui/dialogs/dialog_parts.h"
#include "ui/state/background_work.h"
#include "ui/state/surveyor.h"
#include "ui/state/workbench.h"

namespace layerlane::ui {

/// What the document's machine makes of its model, at each precision and context. A click on a cell makes it
/// the plan. The page must not outlive the document.
class AdvicePage : public QWidget {
    Q_OBJECT

public:
    AdvicePage(Workbench& workbench, Document& document, Surveyor& surveyor);

signals:
    void lanesWanted();

private:
    /// All that the cells depend on.
    struct Question {
        Json machine;
        bool bufferedReads = false;
        Workload workload;
        QStringList headings;

        bool operator==(const Question&) const = default;
    };

    QLayout* makeMachineRow();
    QLayout* makeButtons();
    /// Empty until the files beside the model are known, or if there are none.
    std::vector<AdviceRow> rowsOfFiles();
    QString headingOf(const AdviceRow& row) const;
    void refresh();
    void fillRow(int row, const Workload& workload);
    void takeCell(int row, int column, const AdviceCell& cell);
    bool isOfOpenFile(const AdviceRow& row) const;
    void choose(int row, int column);
    /// Asks first if that would drop anything that has been measured.
    void switchFile(const QString& address, const NamedPlan& plan, int64_t context);
    void showUpgradesFor(int row, int column);

    Workbench& workbench_;
    Document& document_;
    Surveyor& surveyor_;
    MachineBox* machine_;
    QLabel* parts_;
    StatusLabel* status_;
    QLabel* reading_;
    AdviceGrid* grid_;
    QLabel* plan_;
    QLabel* upgradesTitle_;
    QLabel* upgrades_;
    Question question_;
    std::vector<AdviceRow> precisions_;
    std::vector<AdviceRow> files_;
    /// Those of the two that are shown.
    std::vector<AdviceRow> rows_;
    std::vector<int64_t> contexts_;
    /// The plan that was last made for each row, which the next for that row replaces unless it was changed.
    std::map<std::string, Plan> made_;
    BackgroundWork cellWork_;
    BackgroundWork upgradeWork_;
};

}  // namespace layerlane::ui
