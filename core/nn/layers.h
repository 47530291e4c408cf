// Public header.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "core/nn/adaptable.h"
#include "core/nn/module.h"

namespace layerlane {

struct LinearOptions {
    bool bias = true;
    /// The type that the layer computes in, and that of its unquantised weights.
    at::ScalarType dtype = at::kFloat;
    /// Marks a language model's head, which is called only on the positions whose logits are wanted. It
    /// affects only predicted memory and time.
    bool makesLogits = false;
};

/// Computes input × weightᵀ + bias, from [..., inputs] to [..., outputs]. The weight is [outputs, inputs].
class Linear : public Adaptable {
public:
    Linear(int64_t inputs, int64_t outputs, LinearOptions options = {});
    ModuleDemands demands() const override;

    /// For a weight and a bias whose rows are in llama.cpp's order, in which the two halves of each head of
    /// this size are interleaved. The outputs are then put back in transformers' order.
    void interleaveHeads(int64_t headSize) { interleavedHeadSize_ = headSize; }
    bool interleavesHeads() const { return interleavedHeadSize_ > 0; }

protected:
    Linear(std::string className, int64_t inputs, int64_t outputs, LinearOptions options);
    Value forward(Arguments& arguments) override;

private:
    LinearOptions options_;
    Weight& weight_;
    Weight* bias_;
    int64_t interleavedHeadSize_ = 0;
};

/// GPT-2's form of a Linear: it always has a bias, and its weight is [inputs, outputs]. It is not a
/// convolution.
class Conv1D : public Adaptable {
public:
    Conv1D(int64_t inputs, int64_t outputs, at::ScalarType dtype = at::kFloat);
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    Weight& weight_;
    Weight& bias_;
};

/// Looks up rows of a [rows, width] table, from integer indices [...] to [..., width].
class Embedding : public Adaptable {
public:
    Embedding(int64_t rows, int64_t width, at::ScalarType dtype = at::kFloat);
    ModuleDemands demands() const override;

protected:
    Embedding(std::string className, int64_t rows, int64_t width, at::ScalarType dtype);
    Value forward(Arguments& arguments) override;

private:
    Weight& weight_;
};

/// Normalises the last dimension to mean 0 and variance 1, and then applies a weight and a bias.
class LayerNorm : public Module {
public:
    explicit LayerNorm(int64_t width, double epsilon = 1e-5, at::ScalarType dtype = at::kFloat);
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    double epsilon_;
    Weight& weight_;
    Weight& bias_;
};

/// Divides the last dimension by its root mean square, in float32, and then applies a weight.
class RmsNorm : public Module {
public:
    /// `groups` is the number of vectors of `width` elements in each token, such as one for each attention
    /// head. It affects only predicted memory.
    explicit RmsNorm(int64_t width, double epsilon = 1e-6, at::ScalarType dtype = at::kFloat,
                     std::string className = "RMSNorm", int64_t groups = 1);
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;
    /// The input divided by its root mean square, in float32, without the weight applied.
    at::Tensor normalised(const at::Tensor& input) const;

private:
    double epsilon_;
    int64_t groups_;
    Weight& weight_;
};

/// A module without weights that applies a function, such as an activation, to one tensor.
class Function : public Module {
public:
    using Body = std::function<at::Tensor(const at::Tensor&)>;

    Function(std::string className, Body body, ModuleDemands demands = {})
        : Module(std::move(className)), body_(std::move(body)), demands_(std::move(demands)) {}
    ModuleDemands demands() const override { return demands_; }

protected:
    Value forward(Arguments& arguments) override { return body_(arguments.tensor(0)); }

private:
    Body body_;
    ModuleDemands demands_;
};

/// The base of containers whose children are named "0", "1" and so on.
class NumberedModules : public Module {
public:
    /// Constructs a Child from `parameters` and adds it at the end. The container owns it.
    template <typename Child, typename... Parameters>
    Child& append(Parameters&&... parameters) {
        return add<Child>(std::to_string(size()), std::forward<Parameters>(parameters)...);
    }

    size_t size() const { return children().size(); }
    Module& operator[](size_t index) const { return *children().at(index); }

protected:
    using Module::Module;
};

/// A list of modules that its parent calls one by one. Calling the list itself throws Error.
class ModuleList : public NumberedModules {
public:
    ModuleList() : NumberedModules("ModuleList", ModuleRole::List) {}

protected:
    Value forward(Arguments& arguments) override;
};

/// Calls its children in order. The first gets the call's arguments, and each later one the previous output.
class Sequential : public NumberedModules {
public:
    Sequential() : NumberedModules("Sequential", ModuleRole::Pipeline) {}

protected:
    Value forward(Arguments& arguments) override;
};

}  // namespace layerlane
