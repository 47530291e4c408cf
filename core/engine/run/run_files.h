#pragma once

#include <exception>
#include <filesystem>
#include <optional>
#include <vector>

#include "core/engine/run/outputs_file.h"
#include "core/engine/run/run_model.h"
#include "core/report/profile/trace_file.h"

namespace layerlane {

/// The files that a run writes as it goes, so that its memory does not grow with them. A file that cannot be
/// written costs the run nothing else: its error is kept until it is to be finished.
class RunFiles {
public:
    /// Both are called before the run, with listeners that this must outlive. The layout must outlive this.
    void keepOutputs(const std::filesystem::path& path, Task task, RunListeners& listeners);
    void keepTrace(const std::filesystem::path& path, const Layout& layout, RunListeners& listeners);

    /// Each gives its file its name, or throws Error and leaves what was there.
    void finishOutputs(const RunResult& result);
    void finishTrace();

private:
    /// A file that is dropped, with the room that it took, at its first failure.
    template <typename File>
    struct Attempt {
        std::optional<File> file;
        std::exception_ptr failure;

        template <typename Action>
        void write(const Action& action) {
            try {
                if (file) action(*file);
            } catch (const Error&) {
                failure = std::current_exception();
                file.reset();
            }
        }

        File& fileOrThrow() {
            if (!file) std::rethrow_exception(failure);
            return *file;
        }
    };

    Attempt<OutputsFile> outputs_;
    Attempt<TraceFile> trace_;
    /// Those that wait for the piece of the timeline that they lie in.
    std::vector<CallRecord> calls_;
};

}  // namespace layerlane
