#pragma once

#include <vector>

#include "core/engine/hosts/hosts.h"
#include "core/engine/open/open_model.h"

namespace layerlane {

/// The places where another computer may have a copy of the model of its own, the likeliest first, for an
/// order. Each is an object whose "in" says what its "path" is relative to: "hub" for that computer's Hub
/// cache, or "home".
Json placesOfOwnCopies(const OpenModel& model, const AddedHost& added);

/// Has that computer open a copy of the model whose config and `blocks` are the same as here. If it has none,
/// what those blocks need is sent. A copy that the user has named must be the same, or this throws
/// InputError.
void provideCopy(Hosts& hosts, const AddedHost& added, const OpenModel& model,
                 const std::vector<int64_t>& blocks);

}  // namespace layerlane
