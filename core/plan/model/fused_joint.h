#pragma once

#include <string>
#include <vector>

namespace layerlane {

/// What a Linear that fusing made stands for.
struct FusedJoint {
    std::string path;
    /// The paths of the Linears that it joins, in the order of their rows.
    std::vector<std::string> parts;
};

}  // namespace layerlane
