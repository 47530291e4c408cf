#include "core/checkpoint/gguf/gguf_rope.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

constexpr int64_t widestGgufRope = 1 << 12;

/// The share of a head that turns. Multiplying it out must not round down.
double shareOfHead(int64_t width, int64_t headSize) {
    const auto head = static_cast<double>(headSize);
    const double part = static_cast<double>(width) / head;
    return static_cast<int64_t>(head * part) < width ? std::nextafter(part, 1.0) : part;
}

class GgufRopeReader {
public:
    GgufRopeReader(GgufKeys& keys, const TensorIndex& tensors, int64_t headSize)
        : keys_(keys),
          tensors_(tensors),
          headSize_(headSize),
          width_(keys["rope.dimension_count"].integerOr(headSize, 2, std::min(headSize, widestGgufRope))),
          context_(keys.size("context_length")),
          original_(keys.sizeOr("rope.scaling.original_context_length", context_)),
          factor_(keys.positiveOr("rope.scaling.factor", keys.positiveOr("rope.scale_linear", 1))),
          amplitude_(keys.positiveOr("rope.scaling.attn_factor", 1)) {}

    Json read() {
        const JsonView named = keys_["rope.scaling.type"];
        const std::string type = named.textOr("linear");
        if (type != "none" && type != "linear" && type != "yarn" && type != "longrope")
            named.expectBuiltIn("none, linear, yarn, longrope");
        if (type == "none") factor_ = 1;

        const bool hasPair = has("rope_factors_long") || has("rope_factors_short") || type == "longrope";
        const bool hasFactors = hasPair || has("rope_freqs");
        if (hasFactors && type == "yarn") named.expectBuiltIn("yarn only without tensors of factors");
        if (hasPair && has("rope_freqs"))
            throw NotBuiltIn(keys_.source() +
                             " has 'rope_freqs.weight' beside LongRoPE, which is not built in.");

        Json rope = {{"rope_type", "default"}};
        if (type == "yarn") {
            rope = yarn();
        } else if (hasPair) {
            const Json whileShort = factors("rope_factors_short");
            rope = longRope(whileShort, factors("rope_factors_long"), original_);
        } else if (hasFactors || amplitude_ != 1) {
            // LongRoPE whose two lists are the same divides each frequency by a factor of its own.
            const Json all = factors("rope_freqs", true);
            rope = longRope(all, all, context_);
        } else if (factor_ != 1) {
            rope = {{"rope_type", "linear"}, {"factor", factor_}};
        }
        rope["rope_theta"] = keys_.positiveOr("rope.freq_base", 10000);
        if (width_ != headSize_) rope["partial_rotary_factor"] = shareOfHead(width_, headSize_);
        return rope;
    }

private:
    bool has(const char* name) const { return tensors_.contains(concat(name, ".weight")); }

    Json factors(const char* name, bool mayBeAbsent = false) const {
        std::vector<float> numbers(static_cast<size_t>(std::min(width_, widestGgufRope) / 2), 1);
        const auto found = tensors_.find(concat(name, ".weight"));
        if (found != tensors_.end() && found->second.dtype.name == "float32" &&
            found->second.shape == std::vector<int64_t>{std::ssize(numbers)}) {
            found->second.file->read(found->second.offset, std::as_writable_bytes(std::span(numbers)));
        } else if (found != tensors_.end() || !mayBeAbsent) {
            numbers.assign(1, 0);
        }
        if (!std::ranges::all_of(numbers, [](float number) { return std::isfinite(number) && number > 0; }))
            throw InputError(concat(keys_.source(), " needs '", name, ".weight' to be ", width_ / 2,
                                    " float32 numbers above 0. Convert the model again."));
        Json list = Json::array();
        for (const float number : numbers) list.push_back(number * factor_);
        return list;
    }

    Json longRope(const Json& whileShort, const Json& whileLong, int64_t lastShort) const {
        return {{"rope_type", "longrope"},
                {"short_factor", whileShort},
                {"long_factor", whileLong},
                {"original_max_position_embeddings", lastShort},
                {"attention_factor", amplitude_}};
    }

    Json yarn() {
        keys_.requireOnly("rope.scaling.yarn_ext_factor", 1);
        const double usual = factor_ > 1 ? 1 + 0.1 * std::log(factor_) : 1;
        // The converter writes this key for transformers' attention_factor, and also for vLLM's attn_factor.
        // Models use the second to cancel the usual gain, and both transformers and llama.cpp ignore it.
        const double stated = keys_.positiveOr("rope.scaling.yarn_attn_factor", usual);
        const double gain = std::abs(stated * usual - 1) < 1e-4 ? usual : stated;
        return {{"rope_type", "yarn"},
                {"factor", factor_},
                {"original_max_position_embeddings", original_},
                {"attention_factor", gain * amplitude_},
                {"beta_fast", keys_.positiveOr("rope.scaling.yarn_beta_fast", 32)},
                {"beta_slow", keys_.positiveOr("rope.scaling.yarn_beta_slow", 1)},
                {"truncate", keys_["rope.scaling.yarn_truncate"].flagOr(true)}};
    }

    GgufKeys& keys_;
    const TensorIndex& tensors_;
    int64_t headSize_;
    /// How many of a head's elements turn.
    int64_t width_;
    int64_t context_;
    int64_t original_;
    double factor_;
    double amplitude_;
};

}  // namespace

Json ggufRope(GgufKeys& keys, const TensorIndex& tensors, int64_t headSize) {
    return GgufRopeReader(keys, tensors, headSize).read();
}

void weighGgufYarn(GgufKeys& keys, Json& rope, double own, double shared) {
    if (rope["rope_type"] != "yarn" || shared == 0) return;
    keys.requireOnly("rope.scaling.attn_factor", 1);
    rope["mscale"] = own;
    rope["mscale_all_dim"] = shared;
    if (!keys["rope.scaling.yarn_attn_factor"]) rope.erase("attention_factor");
}

Json proportionalGgufRope(GgufKeys& keys, const TensorIndex& tensors, int64_t headSize) {
    keys.requireOnly("rope.dimension_count", headSize);
    keys.requireOnly("rope.scaling.attn_factor", 1);
    const Json rope = ggufRope(keys, tensors, headSize);
    const std::vector<double> factors = rope.value("short_factor", std::vector<double>());
    const auto still = std::ranges::find_if(factors, [](double factor) { return factor != 1; });
    if (!tensors.contains("rope_freqs.weight") || still == factors.begin() ||
        !std::all_of(still, factors.end(), [](double factor) { return factor > 1e20; }))
        throw NotBuiltIn(concat(
            keys.source(), " needs 'rope_freqs.weight' to leave the first pairs of a head ",
            "as they are and to stop the rest. Nothing else is built in for ", keys.architecture(), "."));
    return {{"rope_type", "proportional"},
            {"rope_theta", rope.at("rope_theta")},
            {"partial_rotary_factor", shareOfHead(2 * (still - factors.begin()), headSize)}};
}

}  // namespace layerlane
