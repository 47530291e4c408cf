#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/base/json_view.h"
#include "core/models/parts/streams.h"

// The streams of DeepSeek V4 and GLM-5.3-Flash. Their weights are float32 whatever the model's dtype.
namespace layerlane {

struct HyperShape {
    StreamShape streams;
    /// How many times the rows and the columns of the mixing matrix are scaled to add up to 1.
    int64_t iterations = 20;
    /// Keeps the weights and the divisors above 0.
    double least = 1e-6;
    double normEpsilon = 1e-6;
    /// Starts each class name.
    std::string family;

    static HyperShape read(const JsonView& config, int64_t hidden, double normEpsilon, std::string family);
};

/// From each token's streams it works out how much of each goes into the layer, how much of the layer's
/// output each gets, and a matrix that mixes them with each other.
class HyperConnection final : public StreamConnection {
public:
    HyperConnection(Origin origin, HyperShape shape);
    static HyperConnection& addTo(Composite& block, const std::string& name, const HyperShape& shape);
    /// As in StoredNames::renames, for a block's two connections, whose tensors checkpoints keep in the
    /// block.
    static std::vector<std::pair<std::string, std::string>> renames();

    at::Tensor merge(const at::Tensor& streams, const at::Tensor& output,
                     const at::Tensor& weights) const override;
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    int64_t weightCount() const { return (2 + shape_.streams.count) * shape_.streams.count; }

    HyperShape shape_;
    Weight& matrix_;
    Weight& base_;
    Weight& scales_;
    Module& norm_;
};

/// Adds the module that joins the streams after the last block, as a weighted sum.
Module& addWeighingHead(Stack& stack, const std::string& name, const HyperShape& shape);
/// The same as their mean.
Module& addAveragingHead(Stack& stack, const std::string& name, const HyperShape& shape);

}  // namespace layerlane
