#pragma once

#include <QHBoxLayout>
#include <QLabel>
#include <QWidget>

#include <map>

#include "ui/lanes/lane_view.h"
#include "ui/lanes/missing_gpu_view.h"
#include "ui/state/advisor.h"

namespace layerlane::ui {

/// The lanes side by side, over two lines that say whether the plan fits and how fast it is.
class LaneBoard : public QWidget {
    Q_OBJECT

public:
    LaneBoard(Document& document, const Advisor& advisor, QWidget* parent = nullptr);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    /// One computer's lanes, under its name if there are several computers.
    struct Group {
        QVBoxLayout* whole = new QVBoxLayout;
        ElidedLabel* name = new ElidedLabel;
        QHBoxLayout* lanes = new QHBoxLayout;
    };

    QLayout* makeVerdictLine();
    void refreshLanes();
    /// Gives each computer that has lanes a group, and takes away the others'.
    void refreshGroups();
    /// Narrows as many lanes as it takes for all to be seen.
    void shareWidth();
    void refreshVerdict();
    void refreshSpeed();

    Document& document_;
    const Advisor& advisor_;
    QHBoxLayout* row_;
    MissingGpuView* missingGpu_ = new MissingGpuView;
    std::map<Host, Group> groups_;
    std::map<Lane, LaneView*> views_;
    /// The lanes that the user has widened, with the latest first.
    QList<Lane> widened_;
    QLabel* warning_;
    QLabel* fits_;
    QLabel* room_;
    QLabel* predicted_;
    QLabel* measured_;
};

}  // namespace layerlane::ui
