#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/plan/model/outline.h"
#include "core/plan/model/size_expression.h"
#include "core/plan/model/workload.h"

// What the modules of an exported graph need, from the shapes that it records.
namespace layerlane {

/// The symbols whose values follow from a RunShape.
namespace run_symbol {
constexpr const char* batch = "batch";
/// Those of this pass, those before it, and those that get logits.
constexpr const char* tokens = "tokens";
constexpr const char* past = "past";
constexpr const char* kept = "kept";
}  // namespace run_symbol

/// For the prompt's pass, or else for the token that follows `generated` others. `shape` must outlive it.
SizeExpression::Lookup sizesOfPass(const RunShape& shape, bool isPrompt, int64_t generated);

/// Bytes or operations, as a sum of products of sizes.
class Amount {
public:
    Amount() = default;
    Amount(double scale, const std::vector<SizeExpression>& sizes);

    Amount& operator+=(const Amount& other) { return add(other, 1); }
    Amount& operator-=(const Amount& other) { return add(other, -1); }
    friend Amount operator+(Amount first, const Amount& second) { return first += second; }
    Amount times(double scale) const { return Amount().add(*this, scale); }
    /// Term by term, so that it is at least either for any sizes.
    void raiseTo(const Amount& other);

    double evaluate(const SizeExpression::Lookup& sizes) const;
    /// Bounded as boundedProduct() is.
    int64_t bytes(const SizeExpression::Lookup& sizes) const;

    Json toJson() const;
    static Amount fromJson(const JsonView& view);

private:
    Amount& add(const Amount& other, double scale);

    std::map<SizeExpression, double> terms_;
};

struct RecordedCall {
    struct Inner {
        /// The callee's id less the caller's, so that like layers have like demands.
        int64_t moduleOffset = 0;
        /// Which of the callee's calls it is.
        size_t call = 0;
        /// What the caller holds meanwhile, the callee's input included.
        Amount held;
    };

    Amount input;
    Amount output;
    /// The most that it holds between inner calls, its output included and its input not.
    Amount working;
    /// The vectors that its matrix is used on, if the module takes that by rows.
    Amount rows;
    /// Of its own nodes, apart from that matrix's: arithmetic in 32 bits and in 16, and bytes read and
    /// written.
    Amount operations;
    Amount halfOperations;
    Amount traffic;
    std::vector<Inner> inner;
};

struct RecordedDemands {
    /// In one pass.
    std::vector<RecordedCall> calls;

    Json toJson() const;
    static RecordedDemands fromJson(const JsonView& view);
};

/// Such a matrix goes to LibTorch's own product in one piece, which gives Python's result to the bit. Others
/// go to our kernels, a slice at a time.
inline bool isMultipliedWhole(const OutlineTensor& matrix) {
    return matrix.dtype == "float32" && matrix.bytes <= int64_t{16} << 20;
}

}  // namespace layerlane
