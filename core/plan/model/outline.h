#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/encoding.h"
#include "core/base/json_view.h"
#include "core/base/tokenizer_memory.h"
#include "core/plan/model/module_traits.h"

namespace layerlane {

/// A module's index in Outline::modules(). A subtree has consecutive ids, starting with that of its root.
using ModuleId = size_t;
constexpr ModuleId rootModule = 0;

/// One parameter or buffer, described without its values.
struct OutlineTensor {
    /// Its full dotted name.
    std::string name;
    std::vector<int64_t> shape;
    /// The element type that the model holds it in, such as "bfloat16".
    std::string dtype;
    /// Its size in that type, or in its encoding if it has one.
    int64_t bytes = 0;
    /// The name of the first tensor of its tied group. That is its own name, unless it is tied to an earlier
    /// one.
    std::string storage;
    /// False for a buffer.
    bool isParameter = true;
    /// Its size in the checkpoint, which may store another type; 0 if that is not known.
    int64_t fileBytes = 0;
    /// Set for a matrix that stays in the form which its checkpoint has, and is decoded to `dtype` as it is
    /// used.
    Encoding encoding;
    // Filled in by Outline.
    bool isTied = false;
    /// Its shape as a matrix of `rows` by `width`. A tensor that is not a matrix has one row for each
    /// element.
    int64_t rows = 0;
    int64_t width = 1;

    int64_t elements() const { return rows * width; }
};

/// One module of an Outline.
struct OutlineModule {
    std::string path;
    std::string className;
    ModuleRole role = ModuleRole::Plain;
    ModuleDemands demands;
    /// The tensors that it owns directly and that a checkpoint stores. Its children's are not included.
    std::vector<OutlineTensor> tensors;
    /// The size of its own buffers that no checkpoint stores, such as a rotary embedding's frequencies.
    int64_t scratchBytes = 0;

    // Filled in by Outline.
    /// The root is its own parent.
    ModuleId parent = rootModule;
    std::vector<ModuleId> children;
    /// One past the id of its last descendant, so that its subtree is the ids from its own up to this.
    ModuleId end = 0;
    /// The number of parameter elements, and the size of all tensors, in its whole subtree. Tied tensors
    /// count once.
    int64_t parameters = 0;
    int64_t bytes = 0;
    /// Whether it or any descendant has `tensors`.
    bool holdsTensors = false;
    /// The bytes for each token that its parent holds while it runs; see ModuleDemands::heldBytes.
    int64_t heldByCaller = 0;
    /// When it is called: `demands.calls` if that is set, and otherwise the same as its parent.
    CallPattern calls;
    /// For an expert or a part of one, the index of its mixture in Outline::mixtures() and of the expert
    /// within that. Both are -1 for any other module.
    int32_t mixture = -1;
    int32_t expert = -1;

    /// For an expert: how many of those that follow it have just the same parts, sizes and demands.
    int32_t likeFollowers = 0;
    /// Whether it or a module above it has ModuleDemands::isDormant. No plan loads its weights.
    bool isDormant = false;
    /// Whether it is known only from a checkpoint's names. Layerlane cannot run it, so no speed-up counts for
    /// it.
    bool isInferred = false;

    /// Whether it belongs to an expert or holds a stack of them, and so is used only as a router chooses.
    bool isRouted() const { return expert >= 0 || demands.stacksExperts; }
    /// A copy without what an Outline fills in, from which to make another.
    OutlineModule unlinked() const { return {path, className, role, demands, tensors, scratchBytes}; }
    /// Whether it has tensors of its own for a plan to place.
    bool needsPlace() const { return !tensors.empty() && !isDormant; }
};

/// Where the names in an outline come from.
enum class Naming : uint8_t {
    /// A built-in model: the module names that transformers uses at run time.
    RunTime,
    /// A model that is not built in: the names of the checkpoint's tensors, which transformers may change on
    /// loading.
    Stored,
    /// A GGUF file's own tensor names.
    Gguf,
    /// An exported graph: the names that the modules had in Python.
    Exported,
};

/// The figures that cannot be worked out for a model that is not built in. Each member is a sentence that
/// says why not, or is empty if the figure is known.
struct Gaps {
    std::string times;
    /// What a run needs beside the weights, such as a cache.
    std::string memory;
};

struct OutlinePart;

/// A model's module tree, with the shapes and sizes of its tensors but not their values. It needs no
/// LibTorch, so the window can plan with it. It never changes once made: copies are cheap, and any thread may
/// read it.
class Outline {
public:
    Outline() = default;
    /// `parts` must be in depth-first order, starting with the root, whose path is "". Throws Error if they
    /// are not.
    explicit Outline(std::vector<OutlineModule> parts, Naming naming = Naming::RunTime);

    Naming naming() const { return naming_; }
    const std::vector<OutlineModule>& modules() const { return contents_->modules; }
    const OutlineModule& operator[](ModuleId id) const { return contents_->modules[id]; }
    size_t size() const { return contents_->modules.size(); }

    /// The id of the module at `path`, if there is one.
    std::optional<ModuleId> find(const std::string& path) const;
    /// The existing path that is most like `path`, to suggest in an error message.
    std::string nearestPath(const std::string& path) const;
    /// The ids of the module and all its descendants, in order.
    std::vector<ModuleId> subtree(ModuleId id) const;

    /// The modules that users see as layers, in order: each element of a module list, such as a decoder
    /// block, and each module with tensors that is outside such lists, such as the head. No layer contains
    /// another, and none is dormant.
    const std::vector<ModuleId>& layers() const { return layers_; }
    /// The outermost dormant modules that hold tensors, in order.
    const std::vector<ModuleId>& dormantParts() const { return contents_->dormantParts; }
    /// The smaller model that guesses tokens for this one, if it has one. It counts as one layer.
    std::optional<ModuleId> draft() const;
    /// The number of modules that come before the draft, which is all of them if there is none.
    size_t sizeWithoutDraft() const { return draft().value_or(size()); }
    /// The model's own modules, under the same ids.
    Outline withoutDraft() const;
    /// A decoder's list of blocks: the one around the first module that keeps a state, or else the root.
    ModuleId blockList() const { return blockList_; }
    /// What one computer has of the model: the blocks that are true in `blocks`, and with `hasEnds` all that
    /// lies outside their list. The latest parts are kept, so asking again is cheap.
    std::shared_ptr<const OutlinePart> part(const std::vector<bool>& blocks, bool hasEnds) const;
    bool isPart() const { return sizeOfWhole_ > 0; }
    /// How many modules a process builds to run it. A part has as many as its whole.
    size_t builtModules() const { return std::max(size(), sizeOfWhole_); }
    /// A copy in which those modules are dormant.
    Outline withDormant(const std::vector<ModuleId>& parts) const;
    /// The module's path without the prefix that all layers share, such as "layers.3" for "model.layers.3".
    std::string shortName(ModuleId id) const;

    /// For each mixture of experts in the model, the ids of its experts.
    const std::vector<std::vector<ModuleId>>& mixtures() const { return contents_->mixtures; }
    /// Whether the model generates tokens one by one, rather than giving its whole answer in one pass.
    bool generates() const { return modules().front().calls.repeats; }

    /// The names of the tensors in each tied group, starting with the one that is their `storage`.
    const std::vector<std::vector<std::string>>& tiedGroups() const { return contents_->tiedGroups; }

    /// A run holds this on the CPU beside the modules.
    const TokenizerMemory& tokenizerMemory() const { return tokenizerMemory_; }
    void setTokenizerMemory(const TokenizerMemory& memory) { tokenizerMemory_ = memory; }

    const Gaps& gaps() const { return gaps_; }
    void setGaps(Gaps gaps) { gaps_ = std::move(gaps); }

    Json toJson() const;
    static Outline fromJson(const JsonView& view);

private:
    struct Contents {
        std::vector<OutlineModule> modules;
        std::vector<std::vector<ModuleId>> mixtures;
        std::vector<std::vector<std::string>> tiedGroups;
        std::vector<ModuleId> dormantParts;
        /// Module ids by path, built by the first call of find().
        std::unordered_map<std::string_view, ModuleId> ids;
        std::once_flag indexed;
        /// The latest first.
        std::vector<std::shared_ptr<const OutlinePart>> parts;
        std::mutex partsMutex;
    };

    /// For each storage that tensors share, the latest module seen to hold it.
    using LastOwners = std::unordered_map<std::string_view, std::optional<ModuleId>>;

    void link(ModuleId id);
    void addTensors(ModuleId id, LastOwners& owners);
    void inheritCalls();
    void countLikeExperts(const std::vector<ModuleId>& experts);
    void collectLayers(ModuleId id);
    void findBlockList();
    OutlinePart cutPart(const std::vector<bool>& blocks, bool hasEnds) const;

    std::shared_ptr<Contents> contents_ = std::make_shared<Contents>();
    Naming naming_ = Naming::RunTime;
    std::vector<ModuleId> layers_;
    ModuleId blockList_ = rootModule;
    size_t sizeOfWhole_ = 0;
    TokenizerMemory tokenizerMemory_;
    Gaps gaps_;
};

/// Some of a model's modules, as an outline of their own. Each block that is left out leaves an empty module
/// in its place, so the others keep their positions in the list.
struct OutlinePart {
    /// What Outline::part() was asked for.
    std::vector<bool> blocks;
    bool hasEnds = false;

    Outline outline;
    /// The id that each of its modules has in the whole.
    std::vector<ModuleId> ids;
};

}  // namespace layerlane
