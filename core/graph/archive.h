#pragma once

#include "core/base/json.h"
#include "core/graph/graph.h"

namespace layerlane {

/// What torch.export.save() writes. Nothing pickled in it is ever read.
struct GraphArchive {
    /// Nothing if it is of a version that cannot be read, which `obstacle` then says.
    std::optional<Graph> graph;
    std::string obstacle;
    /// The parameters and buffers that it has the values of, where they lie in it.
    TensorIndex state;
    /// What Layerlane's helper adds; an empty object otherwise.
    Json notes = Json::object();

    static GraphArchive read(const std::shared_ptr<const InputFile>& file);
};

}  // namespace layerlane
