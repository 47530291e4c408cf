// Public header.
#pragma once

#include <filesystem>
#include <map>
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
    /// Where to get the weights, by their full names. A weight that it has replaces the model's own tensor,
    /// and the disk lane reads it from there without a copy. May be null.
    std::shared_ptr<WeightSource> checkpoint;
    /// Where to write weights that are in no file but need one: those that the plan puts on the disk lane or
    /// gives a stored precision. Without it, such a plan throws InputError.
    std::filesystem::path offloadFolder;
    /// If true, buffers go to their module's lane, like parameters. If false, they stay where it runs.
    bool offloadBuffers = false;
    /// The names of classes that use their children's weights without calling the children. All weights under
    /// such a module are fetched for its call, so a plan must not split it.
    std::set<std::string> preloadClasses;
    /// Keywords whose tensors are never moved between devices.
    Value::KeySet skipKeys = {"past_key_values"};
    /// Whether to read the disk lane's weights ahead of time, in the order that the last call used them.
    bool prefetch = true;
    /// Whether to read the disk lane through the page cache, which is faster if the whole model fits in it.
    bool bufferedReads = false;
    /// Whether the CPU must decode GGUF's types to float32, where it would round their inputs to 8 bits. That
    /// is several times slower.
    bool exactProducts = false;
    /// Whether bfloat16 matrices of the checkpoint are packed as their Placement says. A module's own code
    /// then gets a full copy from Weight::get().
    bool packs = false;
};

/// What the model is being called for.
enum class WeightUse : uint8_t {
    Tokens,
    /// Products go to the GPU that Placement::promptOn names.
    Prompt,
    /// Stand-ins take the place of streamed weights.
    Guesses,
};

/// What a plan leaves of the budgets, in bytes.
struct SpareMemory {
    /// For matrices that turn out not to pack. A lane that is left out has no limit.
    std::map<Lane, int64_t> forUnpacked;
    /// How much of what each lane has to spare is to hold the experts that were last streamed to it.
    std::map<Lane, int64_t> forExperts;
};

/// Puts a model's modules where a Plan says, by attaching an AlignmentHook to each module that needs one. The
/// hooks keep working after the dispatcher is destroyed; removeHooks() undoes them. Do not use it while the
/// model is being called.
class Dispatcher {
public:
    /// The name that its hooks have in each module's HookRegistry.
    static constexpr const char* hookName = "alignment";

    /// Changes nothing until apply() is called. `model` must outlive the dispatcher.
    explicit Dispatcher(Module& model, DispatchOptions options = {});

    /// Puts `plan` in force. Only weights whose placement changes are moved, and the old copies are freed
    /// before the new ones are loaded.
    ///
    /// Throws InputError if the plan does not suit the model, OutOfMemory if a lane is full, and Cancelled if
    /// `progress` stops it. The previous plan is then restored. If that fails too, no plan is in force.
    ///
    /// The modules whose paths are in `absent` get no weights and must not be called, whatever the plan says.
    void apply(const Plan& plan, const Progress& progress = {}, const std::set<std::string>& absent = {});
    /// Changes DispatchOptions::bufferedReads, from the next apply() on.
    void setBufferedReads(bool buffered) { options_.bufferedReads = buffered; }
    /// From the next apply() on.
    void setSpareMemory(SpareMemory spare) { spare_ = std::move(spare); }
    /// Takes effect at once.
    void setUse(WeightUse use);
    /// Changes DispatchOptions::exactProducts at once.
    void setExactProducts(bool exact);
    bool hasExactProducts() const;
    /// Removes this dispatcher's hooks, which puts the weights back as they were. Other hooks stay.
    void withdraw();
    /// The plan in force; empty before apply() and after withdraw().
    const std::optional<Plan>& plan() const { return plan_; }

    /// Waits for copies to the GPUs to finish, and frees weights that were fetched ahead or are no longer in
    /// use.
    void settle();
    /// While this is on, streamed weights stay on their device after a call, so that calling a module again
    /// and again fetches them once. Turning it off frees them.
    void setHolding(bool holds);
    /// The bytes that calls of the model have read from the disk lane since the last apply().
    int64_t diskBytesRead() const;

private:
    struct Target;

    Target resolve(const Plan& plan, const std::set<std::string>& absent) const;
    void moveTo(const Target& target, const Progress& progress);
    /// Gives the bytes that the shelves have room for.
    int64_t sizeShelves(const Target& target);
    void stockShelves(const Target& target, const Progress& progress);

    Module* model_;
    DispatchOptions options_;
    std::shared_ptr<WeightStore> store_;
    std::optional<Plan> plan_;
    std::set<std::string> absent_;
    SpareMemory spare_;
};

}  // namespace layerlane
