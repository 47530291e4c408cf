#include "ui/state/advisor.h"

namespace layerlane::ui {

Advisor::Advisor(const Document& document, QObject* parent) : QObject(parent), document_(document) {
    connect(&document, &Document::planChanged, this, &Advisor::begin);
    begin();
}

Advisor::~Advisor() {
    if (thread_) thread_->wait();
}

void Advisor::begin() {
    isOvertaken_ = thread_ != nullptr;
    if (isOvertaken_) return;
    MachineSettings unbudgeted = document_.revision().machine;
    unbudgeted.budgets.clear();
    const Measurement* run = document_.currentMeasurement();
    thread_.reset(QThread::create(
        [this, now = document_.situation(), roomiest = document_.computer().with(unbudgeted),
         limit = document_.model().positionLimit, unknowns = document_.model().unknowns,
         sample = document_.sampleNeed(), review = run != nullptr ? run->review() : std::nullopt] {
            upcoming_ = {findProblems(now, roomiest, unknowns, review, sample),
                         longestContext(now.layoutInMemory(), now.machine, now.workload, limit)};
        }));
    connect(thread_.get(), &QThread::finished, this, &Advisor::collect);
    thread_->start();
}

void Advisor::collect() {
    thread_->wait();
    thread_.reset();
    if (isOvertaken_) {
        begin();
        return;
    }
    advice_ = std::move(upcoming_);
    emit changed();
}

}  // namespace layerlane::ui
