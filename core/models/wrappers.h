#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/checkpoint/stored_names.h"
#include "core/models/towers/towers.h"

// Vision-language models, whose config holds that of a text family as "text_config". They run on text only.
namespace layerlane {

/// What transformers puts around a text family, and how that changes the family's settings.
struct Wrapper {
    /// What its class names start with.
    std::string name;
    /// The model_types that its text model may have, the usual one first. If there is only one, the text
    /// config's own is ignored.
    std::vector<std::string> textTypes;
    /// What stands before and after the text model. The second may be null.
    TowerBuilder* addBefore = nullptr;
    TowerBuilder* addAfter = nullptr;
    /// Whether the head shares the embedding's weight, if the config does not say.
    bool ties = false;
    /// Whether the text model has the head, as in Llama 4. Otherwise the head stands beside a module "model",
    /// which holds the towers and the text model.
    bool headIsInside = false;
    /// How its checkpoints' names differ, besides what the text family says.
    StoredNames names;
    /// Settings of the text family that have no effect in this wrapper.
    std::vector<std::string> ignoredKeys;

    /// The settings to build the text family with, from the whole model's `config`.
    Json textSettings(const JsonView& config) const;
    /// How the names of the whole model's checkpoints differ, given how those of the text family's do.
    StoredNames namesAround(StoredNames text) const;
};

/// The built-in wrappers, by the config's model_type.
const std::map<std::string, Wrapper>& wrappers();

/// Tells a DecoderFrame that its family is being built inside a wrapper.
struct Wrapping {
    const Wrapper& wrapper;
    /// The whole model's.
    JsonView config;
};

}  // namespace layerlane
