// Public header.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/nn/module.h"
#include "core/plan/plan.h"

namespace layerlane {

class OpenModel;

/// A built-in architecture with its checkpoint, or an exported graph. Its functions throw InputError with the
/// reason.
class Pretrained {
public:
    /// From a folder, a checkpoint file, a .pt2 file or a Hub id. No weight is read until it is placed.
    /// `adapter` is a LoRA adapter's folder or Hub id, or "none"; empty for the one that `model` holds, if
    /// any.
    explicit Pretrained(const std::string& model, const std::string& adapter = "");
    ~Pretrained();
    Pretrained(Pretrained&&) noexcept;
    Pretrained& operator=(Pretrained&&) noexcept;

    /// Takes token ids or pixel values, with "attention_mask" as a keyword, and gives logits. A graph
    /// that does not generate takes its tensors in order or as keywords, and gives a map of its outputs.
    Module& module() const;

    /// Plans name the original modules, whether or not it is fused.
    void place(const Plan& plan);
    std::optional<Plan> plan() const;

    /// Joins the products that share an input, and makes an encoder skip padding; but not in the `excluded`
    /// modules. A plan stays in force. Where it separates what is now one, that goes to the slowest of its
    /// lanes, with a warning.
    void fuse(const std::vector<std::string>& excluded = {});
    /// A second model, fused and placed alike. This one stays as it is.
    Pretrained fusedCopy(const std::vector<std::string>& excluded = {}) const;
    /// Brings back the original modules, names and values.
    void unfuse();
    bool isFused() const;

    /// Writes a folder that transformers loads, always in the original layout. An adapter is kept beside the
    /// weights.
    void save(const std::filesystem::path& folder) const;
    /// The same, with the adapter added into the weights.
    void saveMerged(const std::filesystem::path& folder) const;

private:
    explicit Pretrained(std::unique_ptr<OpenModel> model);

    std::unique_ptr<OpenModel> model_;
};

}  // namespace layerlane
