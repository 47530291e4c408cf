#include "core/nn/layers.h"

#include <ATen/ATen.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/kernels/block_steps.h"
#include "core/nn/matrix_operations.h"

namespace layerlane {
namespace {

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

/// Of so many elements of the weight's dtype.
int64_t bytesLike(const Weight& weight, int64_t elements) {
    return elements * weight.peek().element_size();
}

}  // namespace

Linear::Linear(int64_t inputs, int64_t outputs, LinearOptions options)
    : Linear("Linear", inputs, outputs, options) {}

Linear::Linear(std::string className, int64_t inputs, int64_t outputs, LinearOptions options)
    : Adaptable(std::move(className), RowIs::Output),
      options_(options),
      weight_(addParameter("weight", {outputs, inputs}, options.dtype, uniformFor(inputs))),
      bias_(options.bias ? &addParameter("bias", {outputs}, options.dtype, uniformFor(inputs)) : nullptr) {}

ModuleDemands Linear::demands() const {
    const int64_t inputs = weight_.peek().size(1);
    const int64_t output = bytesLike(weight_, weight_.peek().size(0));
    const int64_t reordered = interleavesHeads() ? output : 0;
    // The CPU rearranges the input in a copy.
    return withUpdate({.inputBytes = bytesLike(weight_, inputs),
                       .outputBytes = output,
                       .cpuWorkingBytes = std::max(bytesLike(weight_, inputs), reordered) + output,
                       .gpuWorkingBytes = reordered + output,
                       .operators = 2,
                       .makesLogits = options_.makesLogits,
                       .takesRows = true,
                       .launches = 1});
}

Value Linear::forward(Arguments& arguments) {
    const at::Tensor& input = arguments.tensor(0);
    return withUpdate(
        input, multiply(input, weight_, optionalTensor(bias_), Product::RowIs::Output, interleavedHeadSize_));
}

Conv1D::Conv1D(int64_t inputs, int64_t outputs, at::ScalarType dtype)
    : Adaptable("Conv1D", RowIs::Input),
      weight_(addParameter("weight", {inputs, outputs}, dtype, uniformFor(inputs))),
      bias_(addParameter("bias", {outputs}, dtype, filledWith(0))) {}

ModuleDemands Conv1D::demands() const {
    return withUpdate(demandsOfInputRows(weight_));
}

Value Conv1D::forward(Arguments& arguments) {
    const at::Tensor& input = arguments.tensor(0);
    return withUpdate(input, multiply(input, weight_, bias_.get(), Product::RowIs::Input));
}

Embedding::Embedding(int64_t rows, int64_t width, at::ScalarType dtype)
    : Embedding("Embedding", rows, width, dtype) {}

Embedding::Embedding(std::string className, int64_t rows, int64_t width, at::ScalarType dtype)
    : Adaptable(std::move(className), RowIs::Token),
      weight_(
          addParameter("weight", {rows, width}, dtype, [](const at::Tensor& tensor) { tensor.normal_(); })) {}

ModuleDemands Embedding::demands() const {
    const int64_t output = bytesLike(weight_, weight_.peek().size(1));
    return withUpdate({.inputBytes = sizeof(int64_t),
                       .outputBytes = output,
                       .cpuWorkingBytes = output,
                       .gpuWorkingBytes = output,
                       .takesRows = true,
                       .gathersRows = true});
}

Value Embedding::forward(Arguments& arguments) {
    const at::Tensor& tokens = arguments.tensor(0);
    return withUpdate(tokens, lookUp(weight_, tokens));
}

LayerNorm::LayerNorm(int64_t width, double epsilon, at::ScalarType dtype)
    : Module("LayerNorm"),
      epsilon_(epsilon),
      weight_(addParameter("weight", {width}, dtype, filledWith(1))),
      bias_(addParameter("bias", {width}, dtype, filledWith(0))) {}

ModuleDemands LayerNorm::demands() const {
    const int64_t output = bytesLike(weight_, weight_.peek().numel());
    // With a mean and a deviation.
    return {.inputBytes = output,
            .outputBytes = output,
            .cpuWorkingBytes = output + 8,
            .gpuWorkingBytes = output + 8};
}

Value LayerNorm::forward(Arguments& arguments) {
    return at::layer_norm(arguments.tensor(0), weight_.peek().sizes(), weight_.get(), bias_.get(), epsilon_);
}

RmsNorm::RmsNorm(int64_t width, double epsilon, at::ScalarType dtype, std::string className, int64_t groups)
    : Module(std::move(className)),
      epsilon_(epsilon),
      groups_(groups),
      weight_(addParameter("weight", {width}, dtype, filledWith(1))) {}

ModuleDemands RmsNorm::demands() const {
    const int64_t elements = groups_ * weight_.peek().numel();
    const int64_t output = bytesLike(weight_, elements);
    const int64_t working = 8 * elements + 16 * groups_;
    const at::ScalarType dtype = weight_.peek().scalar_type();
    const bool takesOnePass = suitsVectorSteps(dtype, weight_.peek().numel());
    return {.inputBytes = output,
            .outputBytes = output,
            // A head's input may be made contiguous first.
            .cpuWorkingBytes = takesOnePass ? output * (groups_ > 1 ? 2 : 1) : working,
            .gpuWorkingBytes = working,
            .operators = takesOnePass ? 1 : 6,
            .launches = 1};
}

at::Tensor RmsNorm::normalised(const at::Tensor& input) const {
    return normalisedInFloat32(input, epsilon_);
}

Value RmsNorm::forward(Arguments& arguments) {
    return layerlane::normalised(arguments.tensor(0), weight_.get(), epsilon_);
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
