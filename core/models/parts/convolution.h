#pragma once

#include <vector>

#include "core/models/parts/composite.h"

namespace layerlane {

/// Conv1d or Conv2d, with the channels last: from [batch, (height,) width, channels] to [batch, positions,
/// outputs]. It is one product with the windows laid out as rows, so it sums as a Linear does.
class Convolution final : public Composite {
public:
    struct Shape {
        int64_t channels = 0;
        int64_t outputs = 0;
        /// One for each dimension.
        std::vector<int64_t> kernel;
        std::vector<int64_t> stride;
        /// Of the width only.
        int64_t padding = 0;
    };

    Convolution(Origin origin, Shape shape);
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    Shape shape_;
    Weight* weight_;
    Weight* bias_;
};

}  // namespace layerlane
