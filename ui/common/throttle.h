#pragma once

#include <QEvent>
#include <QTimer>
#include <QWidget>

#include <functional>

namespace layerlane::ui {

/// Refreshes a view, but only when it can be seen, and not for each of a fast run's hundreds of changes a
/// second. What the window does in a run takes time from the run.
class Throttle : public QObject {
public:
    Throttle(QWidget* view, std::function<void()> refresh)
        : QObject(view), view_(view), refresh_(std::move(refresh)) {
        timer_.setSingleShot(true);
        connect(&timer_, &QTimer::timeout, this, &Throttle::refreshIfSeen);
        view->installEventFilter(this);
    }

    void soon() { schedule(150); }
    /// For text, which is read as it comes.
    void promptly() { schedule(60); }
    void now() { schedule(0); }

protected:
    bool eventFilter(QObject* /*view*/, QEvent* event) override {
        const bool mayHaveAppeared = event->type() == QEvent::Paint || event->type() == QEvent::Show;
        if (mayHaveAppeared && isStale_ && !timer_.isActive()) now();
        return false;
    }

private:
    void schedule(int milliseconds) {
        isStale_ = true;
        if (!timer_.isActive() || milliseconds == 0) timer_.start(milliseconds);
    }

    void refreshIfSeen() {
        // A panel behind a tab counts as visible, but lies outside its window.
        if (view_->visibleRegion().isEmpty()) return;
        isStale_ = false;
        refresh_();
    }

    QWidget* view_;
    std::function<void()> refresh_;
    QTimer timer_;
    bool isStale_ = true;
};

}  // namespace layerlane::ui
