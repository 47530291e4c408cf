#pragma once

#include <QCheckBox>
#include <QHBoxLayout>
#include <QLabel>
#include <QMenu>

#include <functional>

#include "ui/common/throttle.h"
#include "ui/state/document.h"

namespace layerlane::ui {

class Plot;

/// Plots side by side under a row of controls. They follow the run unless paused, and can be exported.
class PlotPanel : public QWidget {
    Q_OBJECT

signals:
    void failed(const QString& message);

protected:
    PlotPanel(Document& document, QWidget* parent);

    /// Takes in the latest figures.
    virtual void refresh() = 0;

    Document& document() const { return document_; }
    void addControl(QWidget* control);
    void addPlot(Plot* plot, int stretch);
    /// `write` takes a file's name, and may throw.
    QAction* addExport(const QString& label, const QString& suggestion,
                       const std::function<void(const QString&)>& write);
    void setNote(const QString& text) { note_->setText(text); }
    /// For plots that no run changes.
    void hideFollowing() { follow_->hide(); }
    void setFollowing(bool follows) { follow_->setChecked(follows); }

private:
    Document& document_;
    QHBoxLayout* controls_;
    QHBoxLayout* plots_;
    QLabel* note_;
    QCheckBox* follow_;
    QMenu* exports_;
};

}  // namespace layerlane::ui
