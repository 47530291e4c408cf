#include "core/models/parts/transposed_linear.h"

#include <ATen/ATen.h>

#include "core/nn/matrix_operations.h"

namespace layerlane {

TransposedLinear::TransposedLinear(int64_t inputs, int64_t outputs, const LinearOptions& options)
    : Module("Linear"),
      weight_(addParameter("weight", {inputs, outputs}, options.dtype, &at::Tensor::zero_)),
      bias_(options.bias ? &addParameter("bias", {outputs}, options.dtype, &at::Tensor::zero_) : nullptr) {}

ModuleDemands TransposedLinear::demands() const {
    return demandsOfInputRows(weight_);
}

Value TransposedLinear::forward(Arguments& arguments) {
    return multiply(arguments.tensor(0), weight_, bias_ != nullptr ? bias_->get() : at::Tensor(),
                    Product::RowIs::Input);
}

}  // namespace layerlane
