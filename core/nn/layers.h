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
    at::ScalarType dtype = at::kFloat;
    /// For the planner: it is called only on the positions whose logits are wanted.
    bool makesLogits = false;
};

class Linear : public Adaptable {
public:
    Linear(int64_t inputs, int64_t outputs, LinearOptions options = {});
    ModuleDemands demands() const override;

protected:
    Linear(std::string className, int64_t inputs, int64_t outputs, LinearOptions options);
    Value forward(Arguments& arguments) override;

private:
    LinearOptions options_;
    Weight& weight_;
    Weight* bias_;
};

/// A Linear whose weight is int8, with a scale for each row ("SCB") as bitsandbytes stores it.
class Int8Linear : public Adaptable {
public:
    Int8Linear(int64_t inputs, int64_t outputs, LinearOptions options = {});
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    LinearOptions options_;
    Weight& weight_;
    Weight& scales_;
    Weight* bias_;
};

/// The tiles of a matrix that share a scale. Those at its edges may be smaller.
struct ScaledBlocks {
    int64_t rows = 128;
    int64_t columns = 128;
    /// float32; or a type of one byte, which then holds an exponent of two plus 127.
    at::ScalarType dtype = at::kFloat;
};

/// A Linear whose weight is FP8 (E4M3), to be multiplied by a scale for each block ("weight_scale_inv").
class Float8Linear : public Adaptable {
public:
    Float8Linear(int64_t inputs, int64_t outputs, ScaledBlocks blocks = {}, LinearOptions options = {});
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    LinearOptions options_;
    ScaledBlocks blocks_;
    Weight& weight_;
    Weight& scales_;
    Weight* bias_;
};

/// GPT-2's Linear, whose weight is [inputs, outputs].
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

class RmsNorm : public Module {
public:
    /// `groups` is how many vectors of that width each token has, for the planner.
    explicit RmsNorm(int64_t width, double epsilon = 1e-6, at::ScalarType dtype = at::kFloat,
                     std::string className = "RMSNorm", int64_t groups = 1);
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;
    /// In float32, before the weight is applied.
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

/// Children named "0", "1", …
class NumberedModules : public Module {
public:
    template <typename Child, typename... Parameters>
    Child& append(Parameters&&... parameters) {
        return add<Child>(std::to_string(size()), std::forward<Parameters>(parameters)...);
    }

    size_t size() const { return children().size(); }
    Module& operator[](size_t index) const { return *children().at(index); }

protected:
    using Module::Module;
};

/// Holds modules for its parent to call.
class ModuleList : public NumberedModules {
public:
    ModuleList() : NumberedModules("ModuleList", ModuleRole::List) {}

protected:
    Value forward(Arguments& arguments) override;
};

/// Feeds each child's output to the next.
class Sequential : public NumberedModules {
public:
    Sequential() : NumberedModules("Sequential", ModuleRole::Pipeline) {}

protected:
    Value forward(Arguments& arguments) override;
};

}  // namespace layerlane
