#pragma once

#include <functional>
#include <string>

#include "core/nn/module.h"

namespace layerlane {

/// Gives the encoding that a checkpoint has for a matrix. `name` is relative to the root.
using EncodingOf =
    std::function<Encoding(const std::string& name, const Module& owner, const Weight& matrix)>;

/// Sets the encoding of each matrix under `root` that can stay encoded, which is the first weight of a module
/// that takes it by rows. A tied one follows the first of its group. One that is merely in the weight's own
/// dtype counts as not encoded.
void adoptEncodings(Module& root, const EncodingOf& encodingOf);

}  // namespace layerlane
