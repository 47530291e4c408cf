#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "core/checkpoint/adapter/adapter_config.h"
#include "core/checkpoint/adapter/base_config.h"
#include "core/engine/files/adapter_files.h"
#include "core/models/model.h"
#include "core/plan/model/model_summary.h"

namespace layerlane {

/// A LoRA adapter, applied as peft applies it and without being merged. Only its header is read.
class Adapter {
public:
    /// `files` must have an adapter. Without `downloads`, tensors on the Hub stay there.
    Adapter(const AdaptedFiles& files, bool downloads);

    const BaseChanges& baseChanges() const { return baseChanges_; }
    const TensorIndex& tensors() const { return tensors_; }
    bool isRemote() const { return isRemote_; }
    const std::set<std::filesystem::path>& files() const { return files_; }

    /// Gives the targeted layers of an empty model their factors. Throws NotBuiltIn for what cannot be
    /// applied here, and InputError if the adapter was made for another model.
    void attachTo(Model& model) const;
    /// The base's tensors, under their run-time names, with the adapter's added or in their place. `model`
    /// has the adapter attached, and the ties that its config asks for.
    TensorIndex laidOver(TensorIndex base, Model& model) const;
    /// Adds what follows from its tensors and its config to the summary of the model that has it.
    void describeIn(ModelSummary& model) const;

private:
    void attachFactors(Module& module, const TensorIndex& tensors) const;
    void checkTensors(const Outline& outline, const TensorIndex& tensors) const;
    void checkTies(const Outline& outline, const TensorIndex& tensors) const;
    [[noreturn]] void refuseAsMisfit(const std::string& problem) const;

    /// Its tensors' file, for messages.
    std::string source_;
    /// Nothing if it is not a kind that is built in, and then the obstacle says why.
    std::optional<AdapterConfig> config_;
    std::string obstacle_;
    BaseChanges baseChanges_;
    TensorIndex tensors_;
    bool isRemote_ = false;
    std::set<std::filesystem::path> files_;
};

}  // namespace layerlane
