#pragma once

#include <string>
#include <vector>

#include "core/models/model.h"
#include "core/models/parts/shared_input.h"

namespace layerlane {

bool isFused(Model& model);
/// Empty if it can be.
std::string whyItCannotFuse(Model& model, const std::vector<std::string>& excluded = {});

/// Joins each attention's and gated MLP's input products into one, and makes an encoder skip padding. The
/// `excluded` modules and their descendants stay as they are. The model must not be dispatched. Throws
/// InputError with the reason if it cannot be fused.
std::vector<FusedJoint> fuse(Model& model, const std::vector<std::string>& excluded = {});
/// Brings back the modules, names and values that it had. Throws InputError if it is not fused.
void unfuse(Model& model);

}  // namespace layerlane
