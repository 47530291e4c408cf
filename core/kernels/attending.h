#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace layerlane {

/// Keys or values, as [batch, heads, room, head size]. The row of position p is p % room, so a sliding window
/// is a ring.
struct HeadTensor {
    at::Tensor numbers;
    /// If the numbers are int8, a contiguous float16 scale for each int8CacheGroup() of them. Otherwise
    /// undefined.
    at::Tensor scales;

    int64_t room() const { return numbers.size(2); }
    HeadTensor narrow(int64_t axis, int64_t first, int64_t count) const {
        return {numbers.narrow(axis, first, count),
                scales.defined() ? scales.narrow(axis, first, count) : scales};
    }
    /// The true values. If they are in that type already, it is no copy.
    at::Tensor widened(at::ScalarType dtype) const;
    /// Rounds to 8 bits.
    static HeadTensor inInt8(const at::Tensor& numbers);
    /// Writes `fresh`, which has the same axes, from position `past` on. It is rounded if these are int8.
    void store(int64_t past, const at::Tensor& fresh) const;
    /// The same without our GPU kernel.
    void storePlainly(int64_t past, const at::Tensor& fresh) const;
};

/// What some queries attend to.
struct KeysAndValues {
    HeadTensor keys;
    HeadTensor values;
    /// One past the latest position.
    int64_t end = keys.room();
};

/// How the dot product of a query and a key becomes a score: it is multiplied by `scale`, and then capped.
struct Scoring {
    double scale = 1;
    /// Above 0, each score s becomes cap × tanh(s / cap), as in Gemma 2.
    double cap = 0;
};

/// Attention's arithmetic, with no weights. Nothing in it takes tokens² memory, or copies all the keys.
struct Attending {
    Scoring scoring;
    /// Whether a query sees only up to itself, being among the last of the keys' tokens.
    bool isCausal = true;
    /// How far back it then sees; 0 for all the way.
    int64_t window = 0;
    /// [batch, positions], 0 for padding; or undefined.
    at::Tensor padding;
    /// A bias on the scores as [heads, distances], which starts at the distance from the last query to the
    /// first key; or undefined.
    at::Tensor bias;
    /// One logit for each head, which joins the softmax but has no value; or undefined.
    at::Tensor sinks;
    /// Above 0, only so many numbers at the start of each value count, and each head's result is that wide.
    int64_t valueSize = 0;

    /// The first position that a query at `position` sees.
    int64_t firstSeenFrom(int64_t position) const {
        return isCausal && window > 0 && position >= window ? position - window + 1 : 0;
    }

    /// From queries [batch, tokens, heads, size] to [batch, tokens, heads × size]. There may be fewer heads
    /// of keys.
    at::Tensor operator()(const at::Tensor& queries, const KeysAndValues& seen) const;
    /// The same for one row that holds several sequences, each of which sees only itself.
    at::Tensor withinEach(c10::IntArrayRef lengths, const at::Tensor& queries,
                          const KeysAndValues& seen) const;
    /// The same if each sequence is cut into chunks of `window` tokens, from its first that is not padding,
    /// and a query sees only its own chunk.
    at::Tensor withinChunks(const at::Tensor& queries, const KeysAndValues& seen) const;
    /// The same if each query sees just the rows of the keys that `chosen` lists for it, as [batch, tokens,
    /// count]. A row of -1 stands for none.
    at::Tensor toChosen(const at::Tensor& chosen, const at::Tensor& queries, const KeysAndValues& seen) const;

    int64_t resultSize(const at::Tensor& queries) const {
        return valueSize > 0 ? valueSize : queries.size(3);
    }
};

/// The two general ways in which that is done, which give [batch, tokens, heads, size]: our own loops on the
/// CPU, and LibTorch's operators on a GPU or where gradients are wanted.
at::Tensor attendOnCpu(const Attending& rules, const at::Tensor& queries, const KeysAndValues& seen);
at::Tensor attendWithLibTorch(const Attending& rules, const at::Tensor& queries, const KeysAndValues& seen);

}  // namespace layerlane
