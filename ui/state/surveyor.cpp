#include "ui/state/surveyor.h"

#include <algorithm>

#include "ui/common/text.h"

namespace layerlane::ui {

const Surveyor::Finding* Surveyor::findingOn(const std::string& model) const {
    const auto known = findings_.find(model);
    return known == findings_.end() ? nullptr : &known->second;
}

void Surveyor::ask(const std::string& model, bool listsChoices) {
    if (findings_.contains(model) ||
        std::ranges::count(waiting_, model, &std::pair<std::string, bool>::first) > 0)
        return;
    waiting_.emplace_back(model, listsChoices);
    if (waiting_.size() == 1) sendNext();
}

void Surveyor::forget() {
    waiting_.clear();
    findings_.clear();
    dismissEngine();
}

void Surveyor::sendNext() {
    if (engine_ == nullptr) {
        const auto receive = [this](protocol::Event& event) {
            if (event.id != request_ || waiting_.empty()) return;
            if (auto* glanced = std::get_if<protocol::Glanced>(&event.body)) {
                finish({std::move(*glanced)});
            } else if (const auto* failure = std::get_if<protocol::Failed>(&event.body)) {
                finish({.problem = toQt(failure->message)});
            }
        };
        engine_ = new EngineClient(command_, receive, this);
        connect(engine_, &EngineClient::lost, this, [this](const QString& reason) {
            if (!waiting_.empty()) finish({.problem = reason});
        });
    }
    const auto& [model, listsChoices] = waiting_.front();
    engine_->send({++request_, protocol::Glance{ModelReference::parse(model), listsChoices}});
}

void Surveyor::finish(Finding finding) {
    const std::string model = waiting_.front().first;
    findings_[model] = std::move(finding);
    waiting_.pop_front();
    if (!waiting_.empty()) sendNext();
    // A receiver may ask for more.
    emit found(model);
    if (waiting_.empty()) dismissEngine();
}

void Surveyor::dismissEngine() {
    ++request_;
    if (engine_ == nullptr) return;
    // Later, since this may come from the engine's own receiver.
    engine_->disconnect();
    std::exchange(engine_, nullptr)->deleteLater();
}

}  // namespace layerlane::ui
