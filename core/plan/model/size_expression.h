#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace layerlane {

/// A size that may depend on a graph's inputs, spelled as SymPy's srepr() does: "Mul(Integer(2),
/// Symbol('s0'))". Copies share their contents.
class SizeExpression {
public:
    using Lookup = std::function<int64_t(const std::string& symbol, int64_t usual)>;
    /// Results stop here, so that a few of them can be multiplied as doubles and summed as integers.
    static constexpr int64_t largest = int64_t{1} << 44;

    explicit SizeExpression(int64_t number = 0);
    /// `usual` is its value where a run does not give one.
    static SizeExpression symbol(const std::string& name, int64_t usual = 0);
    static SizeExpression sum(const SizeExpression& first, const SizeExpression& second);
    static SizeExpression greater(const SizeExpression& first, const SizeExpression& second);
    static SizeExpression product(std::vector<SizeExpression> factors);
    /// Nothing if it is malformed, or uses a function that is not known.
    static std::optional<SizeExpression> parse(std::string_view text);

    const std::string& text() const;
    std::optional<int64_t> constant() const;
    /// Empty unless it is one symbol and no more.
    std::string_view symbolName() const;
    std::set<std::string> symbols() const;
    /// Itself, unless it is a product.
    std::vector<SizeExpression> factors() const;

    /// From 0 to `largest`.
    int64_t evaluate(const Lookup& valueOf) const;
    SizeExpression replacing(const std::function<SizeExpression(const std::string&)>& replacement) const;

    bool operator<(const SizeExpression& other) const { return text() < other.text(); }

private:
    struct Node;
    class Parser;

    explicit SizeExpression(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
    static std::optional<SizeExpression> call(std::string_view function,
                                              std::vector<SizeExpression> operands);
    double value(const Lookup& valueOf) const;

    std::shared_ptr<const Node> node_;
};

}  // namespace layerlane
