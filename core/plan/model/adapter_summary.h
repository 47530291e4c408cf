#pragma once

#include <cstdint>
#include <string>

#include "core/checkpoint/model_reference.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// What is known of the adapter that a model was opened with.
struct AdapterSummary {
    /// Its folder or Hub address; empty if the model has no adapter.
    std::string location;
    bool isOnHub = false;
    /// The model that it is applied to.
    ModelReference base;
    /// Whether it lies in that model's folder, where transformers loads it unasked.
    bool isBesideWeights = false;
    /// How many labels its classifier has, if the base's config says otherwise; else 0.
    int64_t labels = 0;
    /// The same for the tokens in its table.
    int64_t vocabulary = 0;
    /// Why transformers cannot be made to load this same model, with the remedy; empty if it can.
    std::string whyNotForTransformers;
    /// That of its files, if it is on the Hub.
    std::string commit;

    bool exists() const { return !location.empty(); }

    Json toJson() const;
    /// An absent value stands for no adapter.
    static AdapterSummary fromJson(const JsonView& view);
};

/// Whether that module is one of the two factors that an adapter has added to its parent.
bool isAdapterFactor(const Outline& outline, ModuleId id);

}  // namespace layerlane
