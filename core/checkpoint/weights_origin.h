#pragma once

#include <string>

namespace layerlane {

/// Exactly which weights were opened, where a branch may move on and a folder may hold several checkpoints.
struct WeightsOrigin {
    /// Empty unless the model is from the Hub.
    std::string commit;
    /// The file, or the index of shards, within the folder or the repository. Empty for a config alone.
    std::string file;
};

}  // namespace layerlane
