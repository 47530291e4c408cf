#pragma once

#include <string>

#include "core/models/parts/streams.h"

// The streams of Qwen3.8-Flash-Next.
namespace layerlane {

struct GatedStreamShape {
    StreamShape streams;
    /// The width to which the gates' projection narrows the streams on the way.
    int64_t rank = 0;
    double epsilon = 1e-6;
    /// Starts each class name.
    std::string family;
};

/// Adds a norm of each stream on its own, which multiplies by 1 + a weight for every element of them all.
Module& addStreamNorm(Composite& parent, const std::string& name, const GatedStreamShape& shape);

/// The layer's input is the mean of the normalised streams, each element through a gate. Its output is added
/// to every stream, through one gate for each.
class GatedResidual final : public StreamConnection {
public:
    GatedResidual(Origin origin, GatedStreamShape shape)
        : StreamConnection(std::move(origin)), shape_(std::move(shape)) {}
    /// The last one has no layer: it gives just the mean, and cannot merge.
    static GatedResidual& addTo(Composite& parent, const std::string& name, const GatedStreamShape& shape,
                                bool isLast = false);

    at::Tensor merge(const at::Tensor& streams, const at::Tensor& output,
                     const at::Tensor& weights) const override;
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    GatedStreamShape shape_;
    Module* norm_ = nullptr;
    Module* down_ = nullptr;
    Module* up_ = nullptr;
    Module* adding_ = nullptr;
};

}  // namespace layerlane
