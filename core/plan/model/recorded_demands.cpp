#include "core/plan/model/recorded_demands.h"

#include <algorithm>

namespace layerlane {

SizeExpression::Lookup sizesOfPass(const RunShape& shape, bool isPrompt, int64_t generated) {
    return [&shape, isPrompt, generated](const std::string& symbol, int64_t usual) -> int64_t {
        if (const auto given = shape.sizes.find(symbol); given != shape.sizes.end()) return given->second;
        if (symbol == run_symbol::batch) return shape.batch;
        if (symbol == run_symbol::tokens) return isPrompt ? shape.promptTokens : 1;
        if (symbol == run_symbol::past) return isPrompt ? 0 : shape.promptTokens + generated;
        if (symbol == run_symbol::kept) return isPrompt && shape.allLogits ? shape.promptTokens : 1;
        return usual;
    };
}

Amount::Amount(double scale, const std::vector<SizeExpression>& sizes) {
    // Far beyond any machine, and far below where sums of doubles overflow.
    constexpr double largestScale = 1e30;
    std::vector<SizeExpression> varying;
    for (const SizeExpression& size : sizes) {
        for (const SizeExpression& factor : size.factors()) {
            if (const auto number = factor.constant()) {
                scale = std::min(scale * static_cast<double>(*number), largestScale);
            } else {
                varying.push_back(factor);
            }
        }
    }
    if (scale != 0) terms_.emplace(SizeExpression::product(std::move(varying)), scale);
}

Amount& Amount::add(const Amount& other, double scale) {
    for (const auto& [product, factor] : other.terms_) {
        double& own = terms_[product];
        own += scale * factor;
        if (own == 0) terms_.erase(product);
    }
    return *this;
}

void Amount::raiseTo(const Amount& other) {
    for (const auto& [product, factor] : other.terms_) {
        double& own = terms_[product];
        own = std::max(own, factor);
    }
}

double Amount::evaluate(const SizeExpression::Lookup& sizes) const {
    double sum = 0;
    for (const auto& [product, factor] : terms_) sum += factor * static_cast<double>(product.evaluate(sizes));
    return std::max(sum, 0.0);
}

int64_t Amount::bytes(const SizeExpression::Lookup& sizes) const {
    return static_cast<int64_t>(std::min(evaluate(sizes), 1e13));
}

Json Amount::toJson() const {
    Json json = Json::object();
    for (const auto& [product, factor] : terms_) appendMember(json, product.text(), factor);
    return json;
}

Amount Amount::fromJson(const JsonView& view) {
    Amount amount;
    for (const JsonView& term : view.members()) {
        const auto product = SizeExpression::parse(term.key());
        if (!product) term.fail("is not a size.");
        amount.terms_[*product] = term.number();
    }
    return amount;
}

Json RecordedDemands::toJson() const {
    Json json = Json::array();
    for (const RecordedCall& call : calls) {
        Json inner = Json::array();
        for (const RecordedCall::Inner& each : call.inner)
            inner.push_back(
                {{"module", each.moduleOffset}, {"call", each.call}, {"held", each.held.toJson()}});
        json.push_back({{"input", call.input.toJson()},
                        {"output", call.output.toJson()},
                        {"working", call.working.toJson()},
                        {"rows", call.rows.toJson()},
                        {"operations", call.operations.toJson()},
                        {"half_operations", call.halfOperations.toJson()},
                        {"traffic", call.traffic.toJson()},
                        {"inner", std::move(inner)}});
    }
    return json;
}

RecordedDemands RecordedDemands::fromJson(const JsonView& view) {
    RecordedDemands demands;
    for (const JsonView& call : view.elements()) {
        const auto amount = [&](const char* key) { return Amount::fromJson(call[key]); };
        demands.calls.push_back({amount("input"), amount("output"), amount("working"), amount("rows"),
                                 amount("operations"), amount("half_operations"), amount("traffic")});
        for (const JsonView& each : call["inner"].elements()) {
            demands.calls.back().inner.push_back({each["module"].integer(-JsonView::noLimit),
                                                  static_cast<size_t>(each["call"].integer()),
                                                  Amount::fromJson(each["held"])});
        }
    }
    return demands;
}

}  // namespace layerlane
