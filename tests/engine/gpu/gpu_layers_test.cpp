#include "core/kernels/cuda/gated_product.h"
#include "core/kernels/cuda/heads_call.h"
#include "core/kernels/cuda/recurrent_calls.h"
#include "core/kernels/cuda/token_attention.h"
#include "core/kernels/routing.h"
#include "tests/engine/gpu/kernel_suite.h"

namespace layerlane::test {

/// The GPU kernels that read no matrix, against LibTorch's operators.
class GpuLayersTest : public GpuSuite {
    Q_OBJECT

    static constexpr std::array dtypes{at::kFloat, at::kBFloat16, at::kHalf};

    /// Whether it is within so many roundings to its type, beside what float32 loses on numbers near 1.
    static bool isNear(const at::Tensor& actual, const at::Tensor& expected, double roundings = 1) {
        const at::ScalarType dtype = actual.scalar_type();
        const int bits = dtype == at::kFloat ? 24 : dtype == at::kHalf ? 11 : 8;
        return actual.sizes() == expected.sizes() &&
               actual.to(at::kDouble).allclose(expected.to(at::kDouble), std::ldexp(roundings, -bits), 1e-5);
    }

    static HeadTensor cacheOf(const at::Tensor& numbers, bool isInt8) {
        return isInt8 ? HeadTensor::inInt8(numbers) : HeadTensor{numbers};
    }

    /// The definition, in float64.
    static at::Tensor attendedExactly(const Attending& rules, const at::Tensor& queries,
                                      const KeysAndValues& seen) {
        const at::Tensor positions = at::arange(rules.firstSeenFrom(seen.end - 1), seen.end);
        const auto inOrder = [&](const HeadTensor& cache) {
            return cache.widened(at::kDouble)
                .index_select(2, positions.remainder(cache.room()))
                .repeat_interleave(queries.size(2) / cache.numbers.size(1), 1);
        };
        at::Tensor scores =
            queries.to(at::kDouble).transpose(1, 2).matmul(inOrder(seen.keys).transpose(2, 3)) *
            rules.scoring.scale;
        if (rules.scoring.cap > 0) scores = (scores / rules.scoring.cap).tanh() * rules.scoring.cap;
        at::Tensor weights = scores.exp();
        if (rules.padding.defined())
            weights *= rules.padding.index_select(1, positions)
                           .logical_or(positions == seen.end - 1)
                           .unsqueeze(1)
                           .unsqueeze(1);
        at::Tensor totals = weights.sum(-1, /*keepdim=*/true);
        if (rules.sinks.defined()) totals += rules.sinks.to(at::kDouble).exp().view({-1, 1, 1});
        return (weights / totals).matmul(inOrder(seen.values)).transpose(1, 2);
    }

private Q_SLOTS:
    void threadsThatMissABarrierOrAnExchangeAreCaught() {
        const auto failsWith = [](const std::function<void()>& meet) {
            QVERIFY_THROWS_EXCEPTION(std::logic_error, gpu::runOnHost(1, gpu::ThreadOrder::Forwards, [&] {
                                         if (gpu::threadNumber() != 37) meet();
                                     }));
        };
        failsWith(&gpu::waitForBlock);
        failsWith([] { gpu::exchange(0, 1); });
        // The first thread reads what the last has written.
        const auto firstReads = [](gpu::ThreadOrder order, bool waits) {
            float seen = 0;
            gpu::runOnHost(1, order, [&] {
                if (gpu::threadNumber() == gpu::blockThreads - 1) gpu::sharedMemory<float>() = 5;
                if (waits) gpu::waitForBlock();
                if (gpu::threadNumber() == 0) seen = gpu::sharedMemory<float>();
            });
            return seen;
        };
        QCOMPARE(firstReads(gpu::ThreadOrder::Forwards, true), 5);
        QCOMPARE(firstReads(gpu::ThreadOrder::Backwards, false), 5);
        QVERIFY(std::isnan(firstReads(gpu::ThreadOrder::Forwards, false)));
    }

    void gatedActivationsAreLibTorchs() {
        using enum gpu::Curve;
        for (const at::ScalarType dtype : dtypes) {
            // The halves of an interleaved projection's output.
            const std::vector<at::Tensor> halves = (at::randn({2, 3, 261, 2}) * 4).to(dtype).unbind(-1);
            const at::Tensor& x = halves[0];
            const at::Tensor limited = x.clamp_max(7);
            for (const auto& [gating, expected] : std::to_array<std::pair<gpu::Gating, at::Tensor>>(
                     {{{Silu}, at::silu(x) * halves[1]},
                      {{ErfGelu}, at::gelu(x.to(at::kDouble)).to(dtype) * halves[1]},
                      {{TanhGelu}, at::gelu(x.to(at::kDouble), "tanh").to(dtype) * halves[1]},
                      {{SquaredRelu}, at::relu(x).square() * halves[1]},
                      {{SteepSigmoid, 1.702F, 7, 1},
                       limited * (limited * 1.702).sigmoid() * (halves[1].clamp(-7, 7) + 1)}})) {
                QVERIFY(isNear(byKernel(gpu::GatingCall{gating, x, halves[1]}), expected, 6));
            }
            QVERIFY(isNear(byKernel(gpu::GatingCall{{Silu}, x}), at::silu(x.to(at::kDouble)), 4));
        }
    }

    void rotationIsLibTorchs() {
        for (const at::ScalarType dtype : dtypes) {
            for (const auto& [tables, width, pairsNeighbours] :
                 std::to_array<std::array<int64_t, 3>>({{1, 70, 0}, {2, 36, 0}, {2, 70, 1}, {1, 6, 1}})) {
                // A part of a joined projection's output.
                const at::Tensor heads = at::randn({2, 3, 5, 80}).to(dtype).narrow(2, 1, 3).narrow(3, 5, 70);
                const at::Tensor angles = at::randn({tables, 3, 1, width});
                const RotationCall call{heads, angles.cos().to(dtype), angles.sin().to(dtype),
                                        pairsNeighbours != 0};
                QVERIFY(byKernel(gpu::HeadsCall{call}).equal(call.plain()));
            }
        }
    }

    void keysAndValuesAreStoredAsLibTorchStoresThem() {
        for (const at::ScalarType dtype : dtypes) {
            for (const auto& [size, isInt8] :
                 {std::pair(6, false), std::pair(64, true), std::pair(70, true)}) {
                const std::vector<at::Tensor> parts =
                    at::randn({2, 3, 7, size}).to(dtype).split_with_sizes({3, 2, 2}, 2);
                parts[2][0][1].zero_();
                const at::Tensor angles = at::randn({1, 3, 1, size});
                // The ring's end comes after the first of the three tokens.
                gpu::HeadsCall call{{parts[0], angles.cos().to(dtype), angles.sin().to(dtype)},
                                    parts[1],
                                    parts[2],
                                    cacheOf(at::randn({2, 2, 5, size}).to(dtype), isInt8),
                                    cacheOf(at::randn({2, 2, 5, size}).to(dtype), isInt8),
                                    9};
                const std::vector<at::Tensor> actual = outcomeByKernel(call);
                QVERIFY(
                    std::ranges::equal(actual, gpu::outcomeOf(call.plain(), call.operands()), &at::equal));
            }
        }
    }

    void oneTokensAttentionMatchesFloat64() {
        struct Case {
            at::ScalarType dtype;
            bool isInt8;
            int64_t group;
            int64_t size;
            int64_t keys;
            int64_t window = 0;
            bool hasExtras = false;
        };
        for (const Case& own : std::to_array<Case>({{at::kFloat, true, 1, 5, 1},
                                                    {at::kFloat, true, 4, 128, 261},
                                                    {at::kBFloat16, true, 6, 80, 37, 0, true},
                                                    {at::kHalf, true, 1, 256, 19},
                                                    {at::kFloat, false, 3, 12, 600, 515, true},
                                                    {at::kBFloat16, false, 8, 64, 41, 7, true}})) {
            const int64_t room = own.window > 0 ? own.window + 3 : own.keys;
            const auto cache = [&] {
                return cacheOf(at::randn({2, 2, room, own.size}).to(own.dtype), own.isInt8);
            };
            const KeysAndValues seen{cache(), cache(), own.keys};
            const at::Tensor queries = at::randn({2, 1, 2 * own.group, own.size}).to(own.dtype);
            Attending rules{.scoring = {1 / std::sqrt(own.size), own.hasExtras ? 2.0 : 0.0},
                            .window = own.window};
            if (own.hasExtras) {
                rules.sinks = at::randn({2 * own.group}).to(own.dtype);
                // One sequence has nothing but padding.
                rules.padding = at::rand({2, own.keys}) > at::tensor({0.3F, 2.0F}).unsqueeze(1);
            }
            const auto call = gpu::TokenAttentionCall::of(rules, queries, seen);
            QVERIFY2(isNear(byKernel(call), attendedExactly(rules, queries, seen)),
                     concat("heads of ", own.size).c_str());
        }
    }

    void routingIsLibTorchs() {
        using enum RouterRules::Scores;
        for (const RouterRules& rules : std::to_array<RouterRules>({{1, 1},
                                                                    {7, 2, Softmax, false},
                                                                    {131, 8},
                                                                    {384, 6, RootOfSoftplus, true, 1.5},
                                                                    {256, 8, Sigmoid, true, 2.5, 8, 4}})) {
            const at::Tensor bias = rules.scores == Softmax ? at::Tensor() : at::rand({rules.experts});
            const at::Tensor logits =
                at::randn({3, rules.experts}).to(bias.defined() ? at::kBFloat16 : at::kFloat);
            const auto actual =
                outcomeByKernel(RoutingCall{rules, logits, bias, at::full({3, rules.chosen}, -1, at::kLong)});
            const RouterRules::Routed expected = rules.route(logits, bias);
            QVERIFY(actual[1].equal(expected.choices));
            QVERIFY(isNear(actual[0], expected.weights));
        }
    }

    void equalOrBrokenLogitsStillChooseDistinctExperts() {
        const at::Tensor logits = at::stack({at::zeros({6}), at::full({6}, NAN)});
        const auto outcome =
            outcomeByKernel(RoutingCall{{6, 3}, logits, {}, at::full({2, 3}, -1, at::kLong)});
        QVERIFY(outcome[1].equal(at::arange(3).expand({2, 3})));
    }

    void aRecurrentStepIsLibTorchs() {
        for (const auto& [tokens, keySize, valueSize, decays, isDeltaRule, areTiled] :
             std::to_array<std::array<int64_t, 6>>(
                 {{1, 1, 1, 1, 1, 0}, {3, 18, 35, 1, 1, 1}, {16, 7, 5, 7, 1, 0}, {2, 9, 33, 1, 0, 0}})) {
            for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16}) {
                const std::vector<at::Tensor> vectors =
                    at::randn({2, tokens, 4, keySize}).to(dtype).chunk(2, 2);
                const LinearAttention attention{vectors[0],
                                                vectors[1],
                                                at::randn({2, tokens, 4, valueSize}).to(dtype),
                                                -at::rand({2, tokens, 4, decays}),
                                                at::rand({2, tokens, 4}),
                                                isDeltaRule != 0,
                                                areTiled != 0};
                const at::Tensor state = at::randn({2, 4, keySize, valueSize});
                const auto actual =
                    outcomeByKernel(gpu::RecurrenceCall{attention, state, at::zeros_like(attention.values)});
                const at::Tensor expected = at::empty(attention.values.sizes());
                advanceWithLibTorch(attention, state, expected);
                QVERIFY(isNear(actual[0], state));
                QVERIFY(isNear(actual[1], expected));
            }
        }
    }

    void aConvolutionsStepIsLibTorchs() {
        for (const auto& [tokens, width, dilation] :
             std::to_array<std::array<int64_t, 3>>({{1, 4, 1}, {5, 3, 2}, {2, 1, 1}})) {
            const at::Tensor history = at::randn({2, (width - 1) * dilation, 67});
            const at::Tensor input = at::randn({2, tokens, 70}).narrow(2, 1, 67);
            const ChannelConvolution convolution{at::randn({67, 1, width}), at::randn({67}), dilation};
            const auto actual =
                outcomeByKernel(gpu::ConvolutionCall{convolution, history, input, at::zeros(input.sizes())});
            const at::Tensor all = at::cat({history, input}, 1);
            QVERIFY(actual[0].equal(all.slice(1, tokens)));
            QVERIFY(isNear(actual[1], at::conv1d(all.transpose(1, 2), convolution.weight, convolution.bias, 1,
                                                 "valid", dilation, 67)
                                          .transpose(1, 2)));
        }
    }
};

LAYERLANE_SUITE(GpuLayersTest)

}  // namespace layerlane::test

#include "gpu_layers_test.moc"
