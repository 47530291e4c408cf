#pragma once

#include <QHBoxLayout>
#include <QLabel>
#include <QWidget>

#include <map>

#include "ui/document.h"
#include "ui/lane_view.h"

namespace layerlane::ui {

/// The lanes side by side, over a line that says whether the plan fits and how fast it is.
class LaneBoard : public QWidget {
    Q_OBJECT

public:
    explicit LaneBoard(Document& document, QWidget* parent = nullptr);

private:
    void refreshLanes();
    void refreshSummary();

    Document& document_;
    QHBoxLayout* row_;
    std::map<Lane, LaneView*> views_;
    QLabel* fits_;
    QLabel* summary_;
    int64_t longestContext_ = 0;
};

}  // namespace layerlane::ui
