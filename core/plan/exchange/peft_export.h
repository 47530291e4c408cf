#pragma once

#include <string>
#include <vector>

#include "core/plan/layout.h"
#include "core/plan/model/adapter_summary.h"

namespace layerlane {

/// The layout with an adapter's factors placed as their layers are, since a device map is written for the
/// base, which has no such modules. Adds a note if that moves any to another lane.
Layout withFactorsOnTheirLayers(const Layout& layout, std::vector<std::string>& notes);

/// What from_pretrained() must load before any adapter is applied. Throws InputError if transformers would
/// then apply one that the model does not have.
ModelReference baseToLoad(const ModelReference& model, const AdapterSummary& adapter);

/// The Python that places a model by `device_map`, in whole lines. A model with an adapter is loaded into
/// RAM, adapted and then dispatched, since transformers and peft lose an adapter's weights in layers that are
/// offloaded already.
struct PythonPlacing {
    PythonPlacing(const AdapterSummary& adapter, std::vector<std::string>& notes);

    std::string imports;
    /// The last arguments of from_pretrained().
    std::string keywords;
    /// What follows that call, whose result is `model`.
    std::string afterwards;
};

}  // namespace layerlane
