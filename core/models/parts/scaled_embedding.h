#pragma once

#include <ATen/ops/scalar_tensor.h>

#include "core/nn/layers.h"

namespace layerlane {

/// An Embedding whose rows are multiplied by a constant, as Gemma's are.
class ScaledEmbedding final : public Embedding {
public:
    // transformers rounds the scale to the model's dtype.
    ScaledEmbedding(std::string className, int64_t rows, int64_t width, at::ScalarType dtype, double scale)
        : Embedding(std::move(className), rows, width, dtype),
          scale_(at::scalar_tensor(scale, dtype).item<double>()) {}

protected:
    Value forward(Arguments& arguments) override {
        return Embedding::forward(arguments).tensor().mul_(scale_);
    }

private:
    double scale_;
};

}  // namespace layerlane
