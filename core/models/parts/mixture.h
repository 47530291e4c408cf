#pragma once

#include <string>

#include "core/models/parts/experts.h"

namespace layerlane {

/// A router and its experts, and perhaps an expert that every token gets. The family adds them in
/// transformers' order.
class Mixture final : public Composite {
public:
    /// `hidden` is the width of its input, which differs from the experts' only with useLatent().
    Mixture(Origin origin, int64_t hidden, MixtureShape shape)
        : Composite(std::move(origin)), hidden_(hidden), shape_(std::move(shape)) {}

    void addRouter(const std::string& name, const std::string& className, bool bias = false);
    /// Adds DeepSeek V3's "gate", which computes in float32 and has a bias for its choice.
    void addCorrectedRouter(const std::string& className);
    /// Adds DeepSeek V4's "gate". With a `vocabulary`, a table gives each token's experts, and the mixture
    /// needs keyword::ids. With 0, it has a bias for its choice.
    void addTokenRouter(const std::string& className, int64_t vocabulary);
    /// Holds such a bias itself, as MiniMax's mixture does.
    void addChoiceBias();
    /// `family` starts each class name.
    void addExperts(const std::string& family) { experts_ = &Experts::addTo(*this, family, shape_); }
    /// Adds the output of `expert` to the others', times the sigmoid of `gate`'s if that is given.
    void useShared(Module& expert, Module* gate = nullptr) { shared_ = {&expert, gate}; }
    /// Puts `narrow` before the routed experts, and `widen` after them.
    void useLatent(Module& narrow, Module& widen) { latent_ = {&narrow, &widen}; }

    bool takesKeywords() const override { return choosesByToken_; }
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    at::Tensor routedSum(const at::Tensor& tokens, const Value::Map& keywords) const;

    int64_t hidden_;
    MixtureShape shape_;
    Module* router_ = nullptr;
    Experts* experts_ = nullptr;
    Weight* choiceBias_ = nullptr;
    bool choosesByToken_ = false;
    std::array<Module*, 2> shared_{};
    std::array<Module*, 2> latent_{};
};

}  // namespace layerlane
