#include "core/models/parts/mixture.h"

#include <ATen/ATen.h>

#include "core/kernels/single_steps.h"

namespace layerlane {

void Mixture::addRouter(const std::string& name, const std::string& className, bool bias) {
    router_ = &add<Router>(name, className, hidden_, shape_.router, LinearOptions{bias, dtype()});
}

void Mixture::addCorrectedRouter(const std::string& className) {
    router_ = &add<Router>("gate", className, hidden_, shape_.router, LinearOptions{false, at::kFloat}, true);
}

void Mixture::addTokenRouter(const std::string& className, int64_t vocabulary) {
    choosesByToken_ = vocabulary > 0;
    auto& router = add<Router>("gate", className, hidden_, shape_.router, LinearOptions{false, dtype()},
                               !choosesByToken_);
    router.addScoreFunction();
    router_ = &router;
    if (!choosesByToken_) return;
    const TensorLocation* table = findInCheckpoint("gate.tid2eid");
    router.chooseByToken(vocabulary, table != nullptr && table->dtype.name == "int32" ? at::kInt : at::kLong);
}

void Mixture::addChoiceBias() {
    choiceBias_ = &addStoredBuffer(Router::choiceBiasName, {shape_.router.experts}, at::kFloat);
}

ModuleDemands Mixture::demands() const {
    const int64_t hidden = bytes(hidden_);
    const int64_t routed = router_->demands().outputBytes;
    const int64_t latent = latent_[0] != nullptr ? bytes(shape_.expert.hidden) : 0;
    const int64_t working = routed + latent + (shared_[0] != nullptr ? 2 * hidden + 8 : hidden);
    ModuleDemands own{.inputBytes = hidden,
                      .outputBytes = hidden,
                      .cpuWorkingBytes = working,
                      .gpuWorkingBytes = working,
                      .operators = shared_[1] != nullptr ? 5 : 3,
                      .launches = shared_[1] != nullptr   ? 2
                                  : shared_[0] != nullptr ? 1
                                                          : 0};
    const auto calls = [&](const Module* child, int64_t held) {
        if (child == nullptr) return;
        own.callOrder.push_back(child->name());
        own.heldBytes[child->name()] = held;
    };
    calls(router_, 0);
    calls(latent_[0], routed);
    calls(experts_, routed + latent);
    calls(latent_[1], routed + latent);
    calls(shared_[0], hidden);
    calls(shared_[1], 2 * hidden);
    return own;
}

at::Tensor Mixture::routedSum(const at::Tensor& tokens, const Value::Map& keywords) const {
    Arguments forRouter{{tokens}};
    if (choiceBias_ != nullptr) forRouter.positional.emplace_back(choiceBias_->get());
    if (choosesByToken_) forRouter.positional.emplace_back(keywords[keyword::ids].tensor().flatten());
    const Value routed = router_->call(std::move(forRouter));
    if (latent_[0] == nullptr) return experts_->callRouted(tokens, routed);
    at::Tensor narrow = experts_->callRouted((*latent_[0])(tokens), routed);
    return (*latent_[1])(std::move(narrow));
}

Value Mixture::forward(Arguments& arguments) {
    const at::Tensor& hidden = arguments.tensor(0);
    const at::Tensor tokens = hidden.flatten(0, 1);
    const at::Tensor sum = routedSum(tokens, arguments.keywords);
    if (shared_[1] != nullptr) {
        const at::Tensor always = (*shared_[0])(tokens);
        addProductTokenwise(sum, always, tokenwise((*shared_[1])(tokens), &at::sigmoid));
    } else if (shared_[0] != nullptr) {
        sum.add_((*shared_[0])(tokens));
    }
    return sum.view(hidden.sizes());
}

}  // namespace layerlane
