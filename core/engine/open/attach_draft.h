#pragma once

#include "core/engine/open/model_contents.h"

// A draft becomes a child of its model, so that plans, lanes and figures treat it as any other module. Both
// functions throw InputError if the model cannot use one.
namespace layerlane {

/// `name` is what messages call the smaller model.
void attachDraft(ModelContents& model, ModelContents smaller, const std::string& name);

/// With the head that the model's own checkpoint has.
void attachDraftHead(ModelContents& model);

}  // namespace layerlane
