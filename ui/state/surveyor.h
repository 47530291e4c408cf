#pragma once

#include <deque>
#include <map>

#include "ui/state/engine_client.h"

namespace layerlane::ui {

/// Reads the outlines of models that are not open. It has an engine of its own for as long as that takes, so
/// that no run waits for it.
class Surveyor : public QObject {
    Q_OBJECT

public:
    /// Nothing if the model could not be read, and `problem` then says why.
    struct Finding {
        std::optional<protocol::Glanced> glanced;
        QString problem;
    };

    explicit Surveyor(EngineCommand command) : command_(std::move(command)) {}

    /// Null until found() has been emitted for it.
    const Finding* findingOn(const std::string& model) const;
    /// Does nothing if it has been asked for already.
    void ask(const std::string& model, bool listsChoices = false);
    /// Also drops what has been asked for.
    void forget();

signals:
    void found(const std::string& model);

private:
    void sendNext();
    void finish(Finding finding);
    void dismissEngine();

    EngineCommand command_;
    EngineClient* engine_ = nullptr;
    /// The first is under way.
    std::deque<std::pair<std::string, bool>> waiting_;
    std::map<std::string, Finding> findings_;
    int64_t request_ = 0;
};

}  // namespace layerlane::ui
