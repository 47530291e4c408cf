#pragma once

#include <QObject>
#include <QThread>

#include <memory>

#include "core/report/view/problems.h"
#include "ui/state/document.h"

namespace layerlane::ui {

/// Works out what takes too long to do at every drop, on a thread of its own. It must not outlive the
/// document.
class Advisor : public QObject {
    Q_OBJECT

public:
    struct Advice {
        std::vector<Problem> problems;
        int64_t longestContext = 0;
    };

    explicit Advisor(const Document& document, QObject* parent = nullptr);
    ~Advisor() override;

    const Advice& advice() const { return advice_; }
    /// Otherwise the advice is for an earlier plan, and more is on its way.
    bool isCurrent() const { return !thread_; }

signals:
    void changed();

private:
    void begin();
    void collect();

    const Document& document_;
    Advice advice_;
    /// The thread's, while there is one.
    Advice upcoming_;
    std::unique_ptr<QThread> thread_;
    bool isOvertaken_ = false;
};

}  // namespace layerlane::ui
