#pragma once

#include <QObject>

#include <memory>

#include "ui/document.h"
#include "ui/engine_client.h"

namespace layerlane::ui {

/// Opens documents and runs them, through the engine, one task at a time.
class Workbench : public QObject {
    Q_OBJECT

public:
    explicit Workbench(EngineCommand command, QObject* parent = nullptr);

    /// Null while nothing is open.
    Document* document() const { return document_.get(); }
    bool isBusy() const { return awaited_ != 0; }
    /// Whether the document is about to be replaced.
    bool isOpening() const { return isBusy() && awaitsDocument_; }

    /// Takes whatever the command line takes as MODEL. If it cannot be opened, the old document stays.
    void open(const QString& model);
    void run();
    void verify();
    void stop();

signals:
    /// The old document lives until the receivers have returned.
    void documentReplaced();
    void busyChanged();
    /// `total` is 0 while unknown.
    void progressed(const QString& stage, qint64 done, qint64 total);
    void runStarted();
    void textArrived(const QString& text);
    void runFinished(const layerlane::RunResult& result);
    void verified(const layerlane::Verdict& verdict);
    void stopped();
    void failed(const QString& message);
    void warned(const QString& message);

private:
    struct Opening {
        Project project;
        QString file;
    };

    void request(decltype(protocol::Request::body) body, const QString& stage);
    void becomeIdle();
    void receive(const protocol::Event& event);

    void handle(const protocol::Hello& /*hello*/) {}
    void handle(const protocol::Working& work);
    void handle(const protocol::Warning& warning);
    void handle(const protocol::Samples& batch);
    void handle(const protocol::Text& text);
    void handle(const protocol::Opened& opened);
    void handle(const protocol::Finished& finished);
    void handle(const protocol::Verified& outcome) { emit verified(outcome.verdict); }
    void handle(const protocol::Failed& failure);
    void handle(const protocol::Stopped& /*stopped*/) { emit stopped(); }

    EngineClient* engine_;

    Opening opening_;
    std::unique_ptr<Document> document_;
    int64_t lastRequest_ = 0;
    /// The request whose events count; 0 when idle.
    int64_t awaited_ = 0;
    bool awaitsDocument_ = false;
};

}  // namespace layerlane::ui
