#include "core/engine/run/run_files.h"

namespace layerlane {

void RunFiles::keepOutputs(const std::filesystem::path& path, Task task, RunListeners& listeners) {
    outputs_.file.emplace(path, task);
    listeners.batch = [this](const RunInputs& inputs) {
        outputs_.write([&](OutputsFile& file) { file.beginBatch(inputs); });
    };
    listeners.logits = [this](const at::Tensor& logits) {
        outputs_.write([&](OutputsFile& file) { file.addLogits(logits); });
    };
    listeners.outputs = [this](const NamedTensors& named) {
        outputs_.write([&](OutputsFile& file) { file.addOutputs(named); });
    };
}

void RunFiles::keepTrace(const std::filesystem::path& path, const Layout& layout, RunListeners& listeners) {
    trace_.file.emplace(path, layout);
    listeners.records = [this, others = listeners.records](const std::vector<CallRecord>& records) {
        if (others) others(records);
        calls_.insert(calls_.end(), records.begin(), records.end());
    };
    listeners.trace = [this](const TracePiece& piece) {
        trace_.write([&](TraceFile& file) { file.add(piece, calls_); });
        calls_.clear();
    };
}

void RunFiles::finishOutputs(const RunResult& result) {
    outputs_.fileOrThrow().write(result);
}

void RunFiles::finishTrace() {
    trace_.fileOrThrow().commit();
}

}  // namespace layerlane
