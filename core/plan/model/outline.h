#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/json_view.h"
#include "core/base/tokenizer_memory.h"
#include "core/plan/model/module_traits.h"

namespace layerlane {

/// A position in Outline::modules().
using ModuleId = size_t;
constexpr ModuleId rootModule = 0;

struct OutlineTensor {
    /// Its full dotted name.
    std::string name;
    std::vector<int64_t> shape;
    std::string dtype;
    int64_t bytes = 0;
    /// The first tensor of its tied group, which is itself unless it is tied to an earlier one.
    std::string storage;
    bool isParameter = true;
    /// In the checkpoint, which may hold another dtype; 0 if that is not known.
    int64_t fileBytes = 0;
    // Filled in by Outline.
    bool isTied = false;
    /// Its elements, as rows. Anything but a matrix has rows of one.
    int64_t rows = 0;
    int64_t width = 1;

    int64_t elements() const { return rows * width; }
};

struct OutlineModule {
    std::string path;
    std::string className;
    ModuleRole role = ModuleRole::Plain;
    ModuleDemands demands;
    /// Its own tensors that a checkpoint holds.
    std::vector<OutlineTensor> tensors;
    /// The size of its own buffers that no checkpoint holds.
    int64_t scratchBytes = 0;

    // Filled in by Outline.
    ModuleId parent = rootModule;
    std::vector<ModuleId> children;
    /// One past its last descendant.
    ModuleId end = 0;
    /// Of the whole subtree, counting tied tensors once.
    int64_t parameters = 0;
    int64_t bytes = 0;
    bool holdsTensors = false;
    /// What its caller holds for each token while it runs.
    int64_t heldByCaller = 0;
    /// Its own, or else its parent's.
    CallPattern calls;
    /// If it is an expert or a part of one: which of the model's mixtures that is in, and which expert it is.
    int32_t mixture = -1;
    int32_t expert = -1;

    bool isRouted() const { return expert >= 0; }
};

/// Whose names an outline has.
enum class Naming : uint8_t {
    /// Those that transformers gives the modules when it runs them.
    RunTime,
    /// Those of a checkpoint's tensors, which transformers may change on loading.
    Stored,
    Gguf,
    /// Those that an exported graph records, which the modules had in Python.
    Exported,
};

/// A model's module tree and tensor sizes, with no weights and no LibTorch. Copies share their contents.
class Outline {
public:
    Outline() = default;
    /// Takes the modules parents first, each subtree together.
    explicit Outline(std::vector<OutlineModule> parts, Naming naming = Naming::RunTime);

    Naming naming() const { return naming_; }
    const std::vector<OutlineModule>& modules() const { return contents_->modules; }
    const OutlineModule& operator[](ModuleId id) const { return contents_->modules[id]; }
    size_t size() const { return contents_->modules.size(); }

    std::optional<ModuleId> find(const std::string& path) const;
    /// For a message about a path that is not there.
    std::string nearestPath(const std::string& path) const;
    /// The module and all its descendants.
    std::vector<ModuleId> subtree(ModuleId id) const;

    /// What people call layers, in order: the blocks of each list, and the weighted modules outside them.
    const std::vector<ModuleId>& layers() const { return layers_; }
    /// A layer's name with no more path than it needs: "layers.3", "lm_head".
    std::string shortName(ModuleId id) const;

    /// For each mixture of experts, in order, its experts.
    const std::vector<std::vector<ModuleId>>& mixtures() const { return contents_->mixtures; }
    /// Whether it makes tokens one by one, rather than its whole answer in one pass.
    bool generates() const { return modules().front().calls.repeats; }

    /// Groups of tensor names that share one storage.
    const std::vector<std::vector<std::string>>& tiedGroups() const { return contents_->tiedGroups; }

    /// A run holds this on the CPU beside the modules.
    const TokenizerMemory& tokenizerMemory() const { return tokenizerMemory_; }
    void setTokenizerMemory(const TokenizerMemory& memory) { tokenizerMemory_ = memory; }

    Json toJson() const;
    static Outline fromJson(const JsonView& view);

private:
    struct Contents {
        std::vector<OutlineModule> modules;
        std::vector<std::vector<ModuleId>> mixtures;
        std::vector<std::vector<std::string>> tiedGroups;
        /// Made when it is first needed.
        std::unordered_map<std::string_view, ModuleId> ids;
        std::once_flag indexed;
    };

    /// For each storage that tensors share, the latest module seen to hold it.
    using LastOwners = std::unordered_map<std::string_view, std::optional<ModuleId>>;

    void link(ModuleId id);
    void addTensors(ModuleId id, LastOwners& owners);
    void inheritCalls();
    void collectLayers(ModuleId id);

    std::shared_ptr<Contents> contents_ = std::make_shared<Contents>();
    Naming naming_ = Naming::RunTime;
    std::vector<ModuleId> layers_;
    TokenizerMemory tokenizerMemory_;
};

}  // namespace layerlane
