#include "core/models/fuse.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/models/families.h"
#include "core/models/matrix_encodings.h"
#include "core/models/parts/experts.h"

namespace layerlane {
namespace {

/// Experts are left out: each is read from its lane on its own, and gains nothing.
void collectSharedInputs(Module& module, const std::vector<std::string>& excluded,
                         std::vector<SharedInput*>& found) {
    auto* part = dynamic_cast<Composite*>(&module);
    if (part == nullptr || dynamic_cast<Experts*>(part) != nullptr) return;
    if (!excluded.empty() && std::ranges::count(excluded, module.path()) > 0) return;
    if (auto* owner = dynamic_cast<HasSharedInput*>(part)) found.push_back(&owner->sharedInput());
    for (const auto& child : part->children()) collectSharedInputs(*child, excluded, found);
}

std::vector<SharedInput*> sharedInputsOf(Model& model, const std::vector<std::string>& excluded = {}) {
    std::vector<SharedInput*> found;
    collectSharedInputs(model, excluded, found);
    return found;
}

}  // namespace

bool isFused(Model& model) {
    return std::ranges::any_of(sharedInputsOf(model), &SharedInput::isFused);
}

std::string whyItCannotFuse(Model& model, const std::vector<std::string>& excluded) {
    const std::string& type = model.traits().modelType;
    if (isFused(model)) return "The model is fused already.";
    if (model.traits().hasGgufLayout)
        return "A GGUF cannot be fused, because each of its matrices stays in a type of its own.";
    if (const std::string method = quantisationOf(model); !method.empty())
        return concat("The model has quantised weights (", method,
                      "), which cannot be fused. Use an unquantised checkpoint.");
    const Family::Fusing fusing = familyOf(model.traits()).fusing;
    if (fusing == Family::Fusing::Supported) {
        if (std::ranges::any_of(sharedInputsOf(model, excluded), &SharedInput::canJoin)) return "";
        return std::ranges::any_of(sharedInputsOf(model), &SharedInput::canJoin)
                   ? "The exclusions leave nothing to fuse."
                   : "Projections that an adapter changes stay apart, which leaves nothing to fuse. Save the "
                     "model with its adapter merged, and fuse that.";
    }
    std::vector<std::string> supported;
    for (const auto& [name, family] : families()) {
        if (family.fusing == Family::Fusing::Supported) supported.push_back(name);
    }
    return concat(fusing == Family::Fusing::NotYet
                      ? concat("Fusing is not yet supported for ", type)
                      : concat("There is nothing left to fuse in ", type, ", whose projections come joined"),
                  ". These types can be fused: ", join(supported, ", "), ".");
}

std::vector<FusedJoint> fuse(Model& model, const std::vector<std::string>& excluded) {
    for (const std::string& path : excluded) model.module(path);
    if (const std::string obstacle = whyItCannotFuse(model, excluded); !obstacle.empty())
        throw InputError(obstacle);
    std::vector<FusedJoint> joints;
    for (SharedInput* shared : sharedInputsOf(model, excluded)) {
        if (!shared->canJoin()) continue;
        joints.push_back(shared->joint());
        shared->join();
    }
    model.setPacksSequences(true);
    return joints;
}

void unfuse(Model& model) {
    if (!isFused(model)) throw InputError("The model is not fused, so there is nothing to reverse.");
    for (SharedInput* shared : sharedInputsOf(model)) {
        if (shared->isFused()) shared->separate();
    }
    model.setPacksSequences(false);
}

}  // namespace layerlane
