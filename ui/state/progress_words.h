#pragma once

#include <QCoreApplication>
#include <QElapsedTimer>

#include "core/report/protocol/messages.h"
#include "core/report/view/time_left.h"

namespace layerlane::ui {

/// Puts one operation's progress into words, with the time that it has left.
class ProgressWords {
    Q_DECLARE_TR_FUNCTIONS(ProgressWords)

public:
    ProgressWords() { clock_.start(); }

    /// "Reading the prompt: 512 of 4,000 tokens, about 9 s left".
    QString describe(const protocol::Working& work);

private:
    QElapsedTimer clock_;
    TimeLeft timeLeft_;
};

}  // namespace layerlane::ui
