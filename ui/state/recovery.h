#pragma once

#include <QLockFile>
#include <QObject>
#include <QTimer>

#include <optional>

#include "ui/state/document.h"

namespace layerlane::ui {

/// Keeps a copy of unsaved work for as long as it exists. A copy that outlasts its window is that of a crash.
class Recovery : public QObject {
    Q_OBJECT

public:
    struct Leftover {
        QString copy;
        /// The project's own file; empty if it had none.
        QString origin;
        /// "gpt2.layerlane, from 25 Dec 16:30".
        QString description;
    };

    explicit Recovery(QObject* parent = nullptr);
    ~Recovery() override;

    static QString folder();
    /// The latest whose window is gone.
    static std::optional<Leftover> findLeftover();
    /// False if it is still there.
    static bool discard(const QString& copy);

    void watch(const Document& document);
    /// False if there is unsaved work and no copy of it.
    bool update();

signals:
    void failed(const QString& message);

private:
    QString copy_;
    QLockFile lock_;
    const Document* document_ = nullptr;
    QTimer delay_;
    bool hasFailed_ = false;
};

}  // namespace layerlane::ui
