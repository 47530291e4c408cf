#pragma once

#include "core/models/parts/causal_convolution.h"
#include "core/models/parts/recurrent_mixer.h"

namespace layerlane {

struct MambaShape {
    int64_t hidden = 0;
    /// Mamba's groups are the heads of keys, and its state size is their size.
    RecurrentHeads heads;
    int64_t convolutionWidth = 4;
    bool convolutionBias = true;
    bool projectionBias = false;
    Activation activation;
    double epsilon = 1e-5;
    /// As in ModelOptions.
    bool hasGgufLayout = false;
};

/// A Mamba-2 layer. Its B is a LinearAttention's keys, its C the queries, and its x the values.
class Mamba final : public RecurrentMixer {
public:
    Mamba(Origin origin, MambaShape shape)
        : RecurrentMixer(std::move(origin), shape.heads), shape_(std::move(shape)) {}
    /// `family` starts the norm's class name.
    Mamba& addChildren(const std::string& family);

    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    at::Tensor mix(const at::Tensor& projected, const at::Tensor& steps, const Arguments& arguments) const;

    MambaShape shape_;
    Module* activation_ = nullptr;
    CausalConvolution* convolution_ = nullptr;
    Module* input_ = nullptr;
    Module* norm_ = nullptr;
    Module* output_ = nullptr;
    /// For each head, how much of its input passes the state by.
    Weight* skip_ = nullptr;
};

}  // namespace layerlane
