#include "core/engine/timeline.h"

#include "core/device/streams.h"

namespace layerlane {

Timeline::Stamp::Stamp(c10::Device where) : device(where) {
    if (!device.is_cpu())
        event.emplace(device.type(), c10::EventFlag::BACKEND_DEFAULT).record(currentStream(device));
}

void Timeline::beginStep(double secondsIntoRun) {
    open_.reset();
    stepStart_ = secondsIntoRun;
    elapsed_ = {};
}

void Timeline::switchTo(Activity activity, c10::Device device) {
    std::shared_ptr<Stamp> now;
    if (open_) {
        now = open_->end = std::make_shared<Stamp>(open_->begin->device);
        log_.emplace_back(std::move(*open_));
    }
    if (!now || now->device != device) now = std::make_shared<Stamp>(device);
    open_ = Span{activity, std::move(now), nullptr};
}

void Timeline::enter() {
    log_.emplace_back(Enter());
}

void Timeline::exit(const ModuleSample& sample) {
    log_.emplace_back(sample);
}

bool Timeline::addTime(const Span& span, bool wait) {
    double seconds = std::chrono::duration<double>(span.end->time - span.begin->time).count();
    const std::optional<c10::Event>& begin = span.begin->event;
    const std::optional<c10::Event>& end = span.end->event;
    if (begin && end) {
        if (!end->query()) {
            if (!wait) return false;
            end->synchronize();
        }
        seconds = begin->elapsedTime(*end) / 1000;
    }
    switch (span.activity) {
    case Activity::Compute:
        elapsed_.compute += seconds;
        break;
    case Activity::Transfer:
        elapsed_.transfer += seconds;
        break;
    case Activity::DiskWait:
        elapsed_.disk += seconds;
        break;
    }
    return true;
}

std::vector<ModuleSample> Timeline::collect(bool wait) {
    std::vector<ModuleSample> samples;
    for (; !log_.empty(); log_.pop_front()) {
        if (const auto* span = std::get_if<Span>(&log_.front())) {
            if (!addTime(*span, wait)) break;
        } else if (auto* sample = std::get_if<ModuleSample>(&log_.front())) {
            const ModuleTimes& before = entered_.back();
            sample->start = stepStart_ + before.total();
            sample->times = {elapsed_.compute - before.compute, elapsed_.transfer - before.transfer,
                             elapsed_.disk - before.disk};
            samples.push_back(*sample);
            entered_.pop_back();
        } else {
            entered_.push_back(elapsed_);
        }
    }
    return samples;
}

}  // namespace layerlane
