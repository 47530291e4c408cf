#pragma once

#include <functional>
#include <initializer_list>
#include <string>

#include "core/models/parts/composite.h"

namespace layerlane {

/// Bounds on a tower's sizes: far above any real one's, and low enough that byte counts cannot overflow.
namespace tower_limit {
constexpr int64_t layers = 1 << 10;
constexpr int64_t hidden = 1 << 15;
constexpr int64_t inner = 1 << 18;
/// The side of a patch or of a kernel.
constexpr int64_t patch = 1 << 8;
/// How many patches along a side are merged into one token.
constexpr int64_t merge = 1 << 4;
}  // namespace tower_limit

/// A module that has the children and weights of one in transformers, but cannot be called. Each function
/// adds something to it. All but part() return the module itself, so that calls can be chained.
class Sketch final : public Composite {
public:
    enum class Bias : uint8_t { No, Yes };
    using Names = std::initializer_list<const char*>;

    explicit Sketch(Origin origin) : Composite(std::move(origin)) {}

    /// Adds the root of a tower to `parent`. It is dormant, so its weights are never read.
    static Sketch& addTower(Composite& parent, const std::string& name, const std::string& className);
    static Bias biasIf(bool isThere) { return isThere ? Bias::Yes : Bias::No; }

    /// Returns the new child.
    Sketch& part(const std::string& name, const std::string& className);
    /// A ModuleList of that many parts, each of which `fill` gives its children.
    Sketch& list(const std::string& name, int64_t count, const std::string& className,
                 const std::function<void(Sketch&)>& fill);
    /// A child that has neither weights nor children.
    Sketch& leaf(const std::string& name, const std::string& className);
    Sketch& activation(const std::string& name, const JsonView& setting, const std::string& fallback);

    Sketch& linears(Names names, int64_t inputs, int64_t outputs, Bias bias);
    Sketch& embedding(const std::string& name, int64_t rows, int64_t width);
    Sketch& layerNorms(Names names, int64_t width);
    /// Norms that have a weight and no bias.
    Sketch& norms(Names names, const std::string& className, int64_t width);
    /// `shape` is that of its weight: the outputs, the inputs, and then the kernel's sides.
    Sketch& convolution(const std::string& name, c10::IntArrayRef shape, Bias bias);
    Sketch& parameter(const std::string& name, c10::IntArrayRef shape);
    Sketch& buffers(Names names, c10::IntArrayRef shape);

    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    bool isTower_ = false;
};

}  // namespace layerlane
