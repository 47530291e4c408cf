#include "core/engine/measure/timeline.h"

#include <utility>

#include "core/device/devices.h"
#include "core/device/streams.h"

namespace layerlane {

Timeline::Stamp::Stamp(c10::Device where, SpareEvents& pool) : device(where), spare(pool) {
    if (device.is_cpu()) return;
    std::vector<c10::Event>& own = spare[device.index()];
    if (own.empty()) own.emplace_back(device.type(), c10::EventFlag::BACKEND_DEFAULT);
    event.emplace(std::move(own.back())).record(currentStream(device));
    own.pop_back();
}

Timeline::Stamp::~Stamp() {
    if (event) spare[device.index()].push_back(std::move(*event));
}

void Timeline::beginStep(const std::vector<c10::Device>& gpus) {
    open_.reset();
    Anchors anchors;
    for (const c10::Device gpu : keepsTrace_ ? gpus : std::vector<c10::Device>()) {
        // An idle GPU gets to an event at once. Asking about it makes a driver that batches its work send it.
        hasPassed(*(anchors[gpu.index()] = stamp(gpu)), /*wait=*/false);
    }
    log_.emplace_back(StepStart{secondsIntoRun(Clock::now()), std::move(anchors)});
}

bool Timeline::hasPassed(const Stamp& stamp, bool wait) {
    if (!stamp.event || stamp.event->query()) return true;
    if (wait) stamp.event->synchronize();
    return wait;
}

bool Timeline::start(const StepStart& step, bool wait) {
    for (const auto& [gpu, anchor] : step.anchors) {
        if (!hasPassed(*anchor, wait)) return false;
    }
    anchors_ = step.anchors;
    stepStart_ = step.seconds;
    elapsed_ = {};
    latest_.reset();
    return true;
}

double Timeline::secondsIntoRun(Clock::time_point time) const {
    return std::chrono::duration<double>(time - start_).count();
}

void Timeline::switchTo(Activity activity, c10::Device device, ModuleId layer) {
    std::shared_ptr<Stamp> now;
    if (open_) {
        Stretch ended = std::move(*open_);
        now = ended.end = stamp(ended.begin->device);
        log_.emplace_back(std::move(ended));
    }
    if (!now || now->device != device) now = stamp(device);
    const Span::Kind kind = activity == Activity::Compute    ? Span::Kind::Compute
                            : activity == Activity::Transfer ? Span::Kind::Transfer
                                                             : Span::Kind::DiskWait;
    open_ = Stretch{kind, layer, std::move(now), nullptr};
}

void Timeline::pause() {
    switchTo(Activity::Compute, c10::kCPU, rootModule);
    if (open_) open_->kind = Span::Kind::Network;
}

void Timeline::giveOpenSpanTo(ModuleId layer) {
    if (open_) open_->layer = layer;
}

void Timeline::enter() {
    log_.emplace_back(Enter());
}

void Timeline::exit(const CallRecord& record) {
    log_.emplace_back(record);
}

void Timeline::addRead(int queue, Clock::time_point begun, Clock::time_point ended) {
    if (!keepsTrace_ || begun < start_) return;
    const double start = secondsIntoRun(begun);
    trace_.spans.push_back(
        {Span::Kind::Read, Lane::disk(), queue, rootModule, start, secondsIntoRun(ended) - start});
}

void Timeline::beginCopy(c10::Device device) {
    if (keepsTrace_) copyBegun_ = stamp(device);
}

void Timeline::endCopy(c10::Device device, ModuleId layer) {
    if (copyBegun_)
        log_.emplace_back(Stretch{Span::Kind::Copy, layer, std::exchange(copyBegun_, {}), stamp(device)});
}

void Timeline::addMemory(Lane lane, int64_t bytes) {
    if (keepsTrace_) trace_.memory.push_back({lane, secondsIntoRun(Clock::now()), bytes});
}

TracePiece Timeline::takeTrace() {
    latest_.reset();
    return std::exchange(trace_, {});
}

void Timeline::addToTrace(const Stretch& stretch, double seconds) {
    const Stamp& begin = *stretch.begin;
    Span span{stretch.kind, laneOf(begin.device), 0, stretch.layer, secondsIntoRun(begin.time), seconds};
    // A GPU gets to its work later than the host issues it.
    if (const auto found = anchors_.find(begin.device.index()); found != anchors_.end()) {
        const Stamp& anchor = *found->second;
        if (begin.event && anchor.event) {
            span.start = begin.reached
                             ? *begin.reached
                             : secondsIntoRun(anchor.time) + anchor.event->elapsedTime(*begin.event) / 1000;
        }
        stretch.end->reached = span.end();
    }
    if (span.kind != Span::Kind::Copy) {
        Span* last = latest_ ? &trace_.spans[*latest_] : nullptr;
        if (last != nullptr && last->kind == span.kind && last->lane == span.lane &&
            last->layer == span.layer) {
            last->seconds = span.end() - last->start;
            return;
        }
        latest_ = trace_.spans.size();
    }
    trace_.spans.push_back(span);
}

bool Timeline::addTime(const Stretch& stretch, bool wait) {
    double seconds = std::chrono::duration<double>(stretch.end->time - stretch.begin->time).count();
    const std::optional<c10::Event>& begin = stretch.begin->event;
    const std::optional<c10::Event>& end = stretch.end->event;
    if (!hasPassed(*stretch.end, wait)) return false;
    if (begin && end) seconds = begin->elapsedTime(*end) / 1000;
    if (stretch.kind == Span::Kind::Compute) elapsed_.compute += seconds;
    if (stretch.kind == Span::Kind::Transfer) elapsed_.transfer += seconds;
    if (stretch.kind == Span::Kind::DiskWait) elapsed_.disk += seconds;
    if (stretch.kind == Span::Kind::Network) {
        elapsed_.network += seconds;
        latest_.reset();
    } else if (keepsTrace_) {
        addToTrace(stretch, seconds);
    }
    return true;
}

std::vector<CallRecord> Timeline::collect(bool wait) {
    std::vector<CallRecord> records;
    for (; !log_.empty(); log_.pop_front()) {
        if (const auto* stretch = std::get_if<Stretch>(&log_.front())) {
            if (!addTime(*stretch, wait)) break;
        } else if (const auto* step = std::get_if<StepStart>(&log_.front())) {
            if (!start(*step, wait)) break;
        } else if (auto* record = std::get_if<CallRecord>(&log_.front())) {
            const ModuleTimes& before = entered_.back();
            record->start = stepStart_ + before.total();
            record->times = {elapsed_.compute - before.compute, elapsed_.transfer - before.transfer,
                             elapsed_.disk - before.disk};
            records.push_back(*record);
            entered_.pop_back();
        } else {
            entered_.push_back(elapsed_);
        }
    }
    return records;
}

}  // namespace layerlane
