// Public header.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "core/base/progress.h"
#include "core/dispatch/sources/weight_source.h"
#include "core/nn/module.h"
#include "core/plan/plan.h"

namespace layerlane {

struct WeightStore;

struct DispatchOptions {
    /// Weights by full name. Where it has one, it wins over the model's own tensor, and the disk lane reads
    /// it in place.
    std::shared_ptr<WeightSource> checkpoint;
    /// Where disk-lane weights that exist in no file are written.
    std::filesystem::path offloadFolder;
    bool offloadBuffers = false;
    /// Classes that use their children's weights without calling the children.
    std::set<std::string> preloadClasses;
    /// Keywords whose tensors are never moved.
    Value::KeySet skipKeys = {"past_key_values"};
    /// Read the disk lane's weights before they are asked for, in the order of the last call.
    bool prefetch = true;
    /// Read the disk lane through the page cache, which is faster if the whole model fits in it.
    bool bufferedReads = false;
};

/// Puts a model's modules where a plan says, by attaching alignment hooks. The hooks keep working when the
/// dispatcher is gone; removeHooks() undoes them.
class Dispatcher {
public:
    static constexpr const char* hookName = "alignment";

    explicit Dispatcher(Module& model, DispatchOptions options = {});

    /// Moves only the tensors whose place changes, evicting before loading. If it throws, the previous plan
    /// is still in force; or none is, should its weights no longer be readable.
    void apply(const Plan& plan, const Progress& progress = {});
    /// Takes effect when a plan is next applied.
    void setBufferedReads(bool buffered) { options_.bufferedReads = buffered; }
    /// Takes this dispatcher's hooks off, leaving others on.
    void withdraw();
    /// Nothing while no plan is in force.
    const std::optional<Plan>& plan() const { return plan_; }

    /// Waits for the GPUs, and frees weights that were fetched ahead or are no longer in use.
    void settle();
    /// What calls have read from the disk lane since the plan was applied.
    int64_t diskBytesRead() const;

private:
    struct Target;

    Target resolve(const Plan& plan) const;
    void moveTo(const Target& target, const Progress& progress);

    Module* model_;
    DispatchOptions options_;
    std::shared_ptr<WeightStore> store_;
    std::optional<Plan> plan_;
};

}  // namespace layerlane
