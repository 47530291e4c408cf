#pragma once

#include "core/models/parts/composite.h"

namespace layerlane {

/// A Conv1d that takes each channel on its own, and sees only the present token and earlier ones, which it
/// remembers between passes. Its input and output are [batch, tokens, channels].
class CausalConvolution final : public Composite {
public:
    struct Shape {
        int64_t channels = 0;
        int64_t width = 4;
        bool bias = false;
        int64_t dilation = 1;
    };

    CausalConvolution(Origin origin, const Shape& shape);

    /// Calls it on `input`, with the states of its caller's call.
    at::Tensor callWithin(const Arguments& caller, at::Tensor input);

    bool takesKeywords() const override { return true; }
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    int64_t earlierTokens() const { return (shape_.width - 1) * shape_.dilation; }

    Shape shape_;
    Weight& weight_;
    Weight* bias_;
};

}  // namespace layerlane
