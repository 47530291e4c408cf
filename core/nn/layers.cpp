#include "core/nn/layers.h"

#include <ATen/ATen.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/module_path.h"

namespace layerlane {
namespace {

constexpr int64_t largestInt8 = 127;

auto filledWith(double value) {
    return [value](const at::Tensor& tensor) { tensor.fill_(value); };
}

auto uniformFor(int64_t inputs) {
    const double bound = 1 / std::sqrt(static_cast<double>(inputs));
    return [bound](const at::Tensor& tensor) { tensor.uniform_(-bound, bound); };
}

at::Tensor optionalTensor(const Weight* weight) {
    return weight != nullptr ? weight->get() : at::Tensor();
}

}  // namespace

Linear::Linear(int64_t inputs, int64_t outputs, LinearOptions options)
    : Module("Linear"),
      weight_(addParameter("weight", {outputs, inputs}, options.dtype, uniformFor(inputs))),
      bias_(options.bias ? &addParameter("bias", {outputs}, options.dtype, uniformFor(inputs)) : nullptr) {}

Value Linear::forward(Arguments& arguments) {
    // Moving a tensor between devices may compact it, and the product's path depends on its strides.
    return at::linear(arguments.tensor(0).contiguous(), weight_.get(), optionalTensor(bias_));
}

Int8Linear::Int8Linear(int64_t inputs, int64_t outputs, LinearOptions options)
    : Module("Linear8bitLt"),
      weight_(addParameter("weight", {outputs, inputs}, at::kChar,
                           [](const at::Tensor& tensor) { tensor.random_(-largestInt8, largestInt8 + 1); })),
      scales_(
          addParameter("SCB", {outputs}, at::kFloat, filledWith(1 / std::sqrt(static_cast<double>(inputs))))),
      bias_(options.bias ? &addParameter("bias", {outputs}, options.dtype, uniformFor(inputs)) : nullptr) {}

Value Int8Linear::forward(Arguments& arguments) {
    const at::Tensor& input = arguments.tensor(0);
    const at::Tensor weight = weight_.get() * (scales_.get() / largestInt8).unsqueeze(1);
    return at::linear(input.contiguous(), weight.to(input.scalar_type()), optionalTensor(bias_));
}

Conv1D::Conv1D(int64_t inputs, int64_t outputs, at::ScalarType dtype)
    : Module("Conv1D"),
      weight_(addParameter("weight", {inputs, outputs}, dtype, uniformFor(inputs))),
      bias_(addParameter("bias", {outputs}, dtype, filledWith(0))) {}

Value Conv1D::forward(Arguments& arguments) {
    return at::linear(arguments.tensor(0).contiguous(), weight_.get().t(), bias_.get());
}

Embedding::Embedding(int64_t rows, int64_t width, at::ScalarType dtype)
    : Module("Embedding"),
      weight_(
          addParameter("weight", {rows, width}, dtype, [](const at::Tensor& tensor) { tensor.normal_(); })) {}

Value Embedding::forward(Arguments& arguments) {
    return at::embedding(weight_.get(), arguments.tensor(0));
}

LayerNorm::LayerNorm(int64_t width, double epsilon, at::ScalarType dtype)
    : Module("LayerNorm"),
      epsilon_(epsilon),
      weight_(addParameter("weight", {width}, dtype, filledWith(1))),
      bias_(addParameter("bias", {width}, dtype, filledWith(0))) {}

Value LayerNorm::forward(Arguments& arguments) {
    return at::layer_norm(arguments.tensor(0), weight_.peek().sizes(), weight_.get(), bias_.get(), epsilon_);
}

RmsNorm::RmsNorm(int64_t width, double epsilon, at::ScalarType dtype, std::string className)
    : Module(std::move(className)),
      epsilon_(epsilon),
      weight_(addParameter("weight", {width}, dtype, filledWith(1))) {}

Value RmsNorm::forward(Arguments& arguments) {
    const at::Tensor& input = arguments.tensor(0);
    const at::Tensor wide = input.to(at::kFloat);
    const at::Tensor scale = at::rsqrt(wide.pow(2).mean(-1, /*keepdim=*/true) + epsilon_);
    return weight_.get() * (wide * scale).to(input.scalar_type());
}

Value ModuleList::forward(Arguments& /*arguments*/) {
    throw Error(concat(describePath(path()), " is a ModuleList, which cannot be called. Call its elements."));
}

Value Sequential::forward(Arguments& arguments) {
    Value value = arguments.positional.empty() ? Value() : arguments.positional.front();
    for (size_t i = 0; i < size(); ++i)
        value = (*this)[i].call(i == 0 ? arguments : Arguments{{std::move(value)}});
    return value;
}

}  // namespace layerlane
