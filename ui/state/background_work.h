#pragma once

#include <QObject>
#include <QThreadPool>

namespace layerlane::ui {

/// Works things out on other threads, and hands each result to the window's.
class BackgroundWork : public QObject {
public:
    BackgroundWork() { pool_.setThreadPriority(QThread::LowPriority); }
    ~BackgroundWork() override {
        pool_.clear();
        pool_.waitForDone();
    }

    /// `work` must hold copies of all that it uses.
    template <typename Work, typename Take>
    void add(Work work, Take take) {
        pool_.start([this, work = std::move(work), take = std::move(take), round = round_] {
            const auto deliver = [this, take, round, result = work()] {
                if (round == round_) take(result);
            };
            QMetaObject::invokeMethod(this, deliver, Qt::QueuedConnection);
        });
    }

    /// Nothing that was added so far is handed over any more.
    void dropAll() {
        pool_.clear();
        ++round_;
    }

private:
    QThreadPool pool_;
    int round_ = 0;
};

}  // namespace layerlane::ui
