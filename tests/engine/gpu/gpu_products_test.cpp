#include "core/device/memory.h"
#include "core/kernels/cuda/resident_experts.h"
#include "tests/engine/gpu/kernel_suite.h"
#include "tests/engine/reference_blocks.h"
#include "tests/engine/speedups/packed_rows.h"

namespace layerlane::test {

/// The GPU kernels that read weights.
class GpuProductsTest : public GpuSuite {
    Q_OBJECT

    struct Kind {
        at::ScalarType values;
        at::ScalarType weights;
        int blockColumns = 0;
    };
    static std::vector<Kind> kinds() {
        return {{at::kFloat, at::kFloat},
                {at::kFloat, at::kBFloat16},
                {at::kFloat, at::kHalf},
                {at::kBFloat16, at::kBFloat16},
                {at::kHalf, at::kHalf},
                {at::kBFloat16, at::kChar},
                {at::kFloat, at::kChar},
                {at::kHalf, at::kFloat8_e4m3fn},
                {at::kFloat, at::kFloat8_e4m3fn, 12},
                {at::kBFloat16, at::kFloat8_e4m3fn, 128}};
    }

    static at::Tensor misaligned(const at::Tensor& tensor) {
        return at::empty({tensor.numel() + 1}, tensor.options())
            .slice(0, 1)
            .view(tensor.sizes())
            .copy_(tensor);
    }

    static WeightRows randomMatrix(const Kind& kind, int64_t rows, int64_t width) {
        const at::Tensor values = at::empty({rows, width}).uniform_(-127, 127).to(kind.weights);
        if (values.element_size() > 1) return {values};
        const int columns = kind.blockColumns;
        const at::Tensor scales =
            columns > 0 ? at::rand({(rows + 1) / 2 * ((width + columns - 1) / columns)}) : at::rand({rows});
        return {values,
                scales.view(at::kByte),
                {.codec = codecOf(kind.weights),
                 .scales = ScaleType::Float32,
                 .groupOutputs = columns > 0 ? 2 : 1,
                 .groupInputs = columns},
                rows,
                width};
    }

    static at::Tensor inDoubles(const WeightRows& matrix) {
        // KernelsTest and QuantisedTest hold the CPU's decoding of these to their references.
        if (matrix.encoding.dialect != Dialect::Plain || !isOneNumberEach(matrix.format().codec))
            return matrix.widened(at::kDouble);
        at::Tensor values = matrix.values.to(at::kDouble);
        if (!matrix.sides.defined()) return values;
        const at::Tensor each = matrix.sides.view(at::kFloat);
        if (matrix.encoding.groupInputs == 0) return values * each.unsqueeze(1);
        const at::Tensor scales =
            at::kron(each.view({(values.size(0) + 1) / 2, -1}), at::ones({2, matrix.encoding.groupInputs}));
        return values * scales.narrow(0, 0, values.size(0)).narrow(1, 0, values.size(1));
    }

    /// Whether the error is within what summing in float32 and rounding once can give.
    static bool isRightProduct(const at::Tensor& result, const gpu::ProductCall& call) {
        const at::Tensor input = call.input.to(at::kDouble);
        const at::Tensor weights =
            call.weights.rowsAreInputs ? inDoubles(call.weights.matrix) : inDoubles(call.weights.matrix).t();
        const at::Tensor expected = input.mm(weights) + call.weights.bias;
        const at::Tensor magnitude = input.abs().mm(weights.abs()) + call.weights.bias.abs();
        const int bits = result.scalar_type() == at::kFloat ? 24 : result.scalar_type() == at::kHalf ? 11 : 8;
        const at::Tensor bound =
            magnitude * std::ldexp(input.size(1) + 3, -24) + expected.abs() * std::ldexp(1, -bits);
        return (result.to(at::kDouble) - expected).abs().le(bound).all().item<bool>();
    }

    static gpu::ProductCall randomProduct(const Kind& kind, int64_t tokens, int64_t rows, int64_t width) {
        return {at::randn({tokens, width}).to(kind.values),
                {randomMatrix(kind, rows, width), at::randn({rows}).to(kind.values)}};
    }

    using MakeMatrix = std::function<WeightRows(int64_t outputs, int64_t inputs)>;
    /// One for each way in which a matrix is read.
    static std::vector<MakeMatrix> matrixMakers() {
        const auto storedAs = [](Precision precision) {
            return [=](int64_t outputs, int64_t inputs) {
                return WeightRows::reduced((at::randn({outputs, inputs}) / 16).to(at::kBFloat16), precision);
            };
        };
        return {storedAs(Precision::Model), storedAs(Precision::Q4_K), [](int64_t outputs, int64_t inputs) {
                    return randomEncoded(groupedEncodings().back(), outputs, inputs);
                }};
    }

    static gpu::LinearWeights linearOf(const MakeMatrix& make, int64_t outputs, int64_t inputs) {
        gpu::LinearWeights weights{make(outputs, inputs), at::randn({outputs}).to(at::kBFloat16)};
        for (at::Tensor* tensor : weights.tensors()) {
            if (tensor->defined()) *tensor = tensor->to(kernelDevice());
        }
        return weights;
    }

    /// By a kernel for each step.
    static at::Tensor innerInSteps(const at::Tensor& input, const gpu::InnerWeights& weights) {
        const auto outputOf = [&](const gpu::LinearWeights& own) {
            return byKernel(gpu::ProductCall{input, own}).slice(-1, 0, own.outputs(), weights.step);
        };
        return byKernel(gpu::GatingCall{weights.gating, outputOf(weights.gate),
                                        weights.hasUp() ? outputOf(weights.up) : at::Tensor()});
    }

private Q_SLOTS:
    void productsAreRightAtAwkwardSizes() {
        for (const Kind& kind : kinds()) {
            for (const auto& [tokens, rows, width] : std::to_array<std::array<int64_t, 3>>(
                     {{1, 1, 1}, {1, 9, 1288}, {3, 3, 261}, {16, 2, 136}})) {
                const gpu::ProductCall call = randomProduct(kind, tokens, rows, width);
                QVERIFY2(isRightProduct(byKernel(call), call),
                         concat(call.name().describe(), ", width ", width).c_str());
            }
        }
    }

    void everyGgufTypeIsDecodedAsItsReferenceDoes() {
        for (const ReferenceBlocks& reference : referenceBlocks()) {
            const gpu::WideningCall widening{reference.rows};
            QVERIFY2(byKernel(widening).equal(reference.expected), widening.name().describe().c_str());
            const gpu::ProductCall product{
                at::randn({1, 1280}).to(at::kBFloat16),
                {reference.shuffled(3, 1280).rows, at::randn({3}).to(at::kBFloat16)}};
            QVERIFY2(isRightProduct(byKernel(product), product), product.name().describe().c_str());
            // A sum could hide one wrong weight, so some are also picked out alone.
            const at::Tensor columns = at::randint(reference.expected.size(1), {16}, at::kLong);
            const gpu::ProductCall picking{at::one_hot(columns, reference.expected.size(1)).to(at::kFloat),
                                           {reference.rows.narrow(0, 2)}};
            QVERIFY2(byKernel(picking).equal(reference.expected.slice(0, 0, 2).index_select(1, columns).t()),
                     picking.name().describe().c_str());
        }
    }

    void everyGroupedEncodingIsDecodedAsOnTheCpu() {
        for (const Encoding& encoding : groupedEncodings()) {
            // The narrow one ends within what a thread takes at once.
            for (const auto& [tokens, outputs, inputs] :
                 std::to_array<std::array<int64_t, 3>>({{1, 8, 1088}, {6, 40, 64}, {2, 8, 48}})) {
                if (!canEncode(encoding, outputs, inputs)) continue;
                const WeightRows matrix = randomEncoded(encoding, outputs, inputs);
                QVERIFY2(byKernel(gpu::WideningCall{matrix}).equal(matrix.widened(at::kFloat)),
                         nameOf(encoding).c_str());
                const gpu::ProductCall call{at::randn({tokens, inputs}), {matrix, at::randn({outputs})}};
                QVERIFY2(isRightProduct(byKernel(call), call), call.name().describe().c_str());
            }
        }
    }

    void aMatrixWhoseRowsAreInputsIsMultipliedAtAwkwardSizes() {
        for (const auto& [tokens, inputs, outputs] :
             std::to_array<std::array<int64_t, 3>>({{1, 1, 1}, {5, 261, 35}})) {
            const gpu::ProductCall call{
                at::randn({tokens, inputs}),
                {randomMatrix({at::kFloat, at::kChar}, inputs, outputs), at::randn({outputs}), true}};
            QVERIFY(isRightProduct(byKernel(call), call));
        }
    }

    void interleavedHeadsAreSeparated() {
        gpu::ProductCall call = randomProduct({at::kFloat, at::kChar}, 3, 18, 40);
        const at::Tensor asStored = byKernel(call);
        call.interleavedHeadSize = 6;
        QVERIFY(byKernel(call).equal(asStored.view({3, 3, 3, 2}).transpose(2, 3).reshape({3, 18})));
    }

    void oneKernelForAnMlpGivesTheBitsOfItsSteps() {
        const gpu::Gating gating{gpu::Curve::SteepSigmoid, 1.702F, 1.5F, 1};
        for (const MakeMatrix& make : matrixMakers()) {
            const gpu::LinearWeights gate = linearOf(make, 8, 256);
            std::vector<gpu::InnerWeights> forms{{gating, gate, linearOf(make, 8, 256)},
                                                 {{gpu::Curve::SquaredRelu}, gate}};
            for (const bool isInterleaved : {false, true}) {
                if (!gate.rowsAreInputs)
                    forms.push_back(
                        gpu::InnerWeights::ofJoined(gating, linearOf(make, 10, 256), isInterleaved));
            }
            for (const gpu::InnerWeights& weights : forms) {
                const gpu::GatedProductCall call{at::randn({5, 256}).to(at::kBFloat16), weights};
                QVERIFY2(byKernel(call).equal(innerInSteps(call.input, weights)),
                         call.name().describe().c_str());
            }
        }
    }

    void expertsTogetherGiveTheBitsOfOneAfterAnother() {
        constexpr int64_t width = 256;
        for (const MakeMatrix& make : matrixMakers()) {
            std::vector<gpu::ExpertWeights> all(4);
            for (gpu::ExpertWeights& expert : all)
                expert = {{{gpu::Curve::Silu}, linearOf(make, 32, width), linearOf(make, 32, width)},
                          linearOf(make, 8, 32)};
            const gpu::ResidentExperts experts(all, at::kBFloat16);
            QVERIFY(experts.suitKernels());
            const at::Tensor input = at::randn({2, width}).to(at::kBFloat16);
            // A table may name an expert twice.
            const at::Tensor choices = at::tensor({3, 0, 1, 1, 3, 1}, at::kLong).view({2, 3});
            const at::Tensor weights = at::rand({2, 3});
            const auto first =
                outcomeByKernel(gpu::ExpertInnerCall{&experts, input, choices, at::ones({4}, at::kLong)});
            QVERIFY(first[1].equal(at::tensor({2, 4, 1, 3}, at::kLong)));
            const at::Tensor sums = at::zeros({2, 8});
            for (const int64_t choice : {1, 2, 0, 3, 5, 4}) {
                const gpu::ExpertWeights& expert = all.at(choices.flatten()[choice].item<int64_t>());
                const at::Tensor inner = innerInSteps(input.narrow(0, choice / 3, 1), expert.inner);
                sums[choice / 3] += byKernel(gpu::ProductCall{inner, expert.down})[0].to(at::kFloat) *
                                    weights.flatten()[choice];
            }
            QVERIFY(byKernel(gpu::ExpertSumCall{&experts, first[0], choices, weights})
                        .equal(sums.to(at::kBFloat16)));
            // A hook could make such choices.
            QVERIFY(byKernel(gpu::ExpertSumCall{&experts, first[0], choices * 9 - 5, weights})
                        .isfinite()
                        .all()
                        .item<bool>());
        }
    }

    void expertsThatAreEncodedDifferentlyAreNotTakenTogether() {
        const auto expertIn = [](const MakeMatrix& make) {
            return gpu::ExpertWeights{{{gpu::Curve::Silu}, linearOf(make, 32, 256), linearOf(make, 32, 256)},
                                      linearOf(make, 8, 32)};
        };
        QVERIFY(
            !gpu::ResidentExperts({expertIn(matrixMakers()[0]), expertIn(matrixMakers()[1])}, at::kBFloat16)
                 .suitKernels());
    }

    void packedWeightsGiveTheBitsOfPlainOnes() {
        const at::Tensor weights = weightsWithExceptions(5, 1088);
        const WeightRows packed = packedRows(weights);
        QVERIFY(byKernel(gpu::WideningCall{packed, at::kBFloat16}).equal(weights));
        gpu::ProductCall call{at::randn({2, 1088}).to(at::kBFloat16),
                              {{weights}, at::randn({5}).to(at::kBFloat16)}};
        const at::Tensor plain = byKernel(call);
        call.weights.matrix = packed;
        QVERIFY(byKernel(call).equal(plain));
    }

    void aTokensProductIsTheSameInAnyBatchAndAtAnyAddress() {
        gpu::ProductCall call = randomProduct({at::kFloat, at::kChar}, 5, 3, 1288);
        const at::Tensor together = byKernel(call);
        call.input = misaligned(call.input.slice(0, 3, 4));
        QVERIFY(!call.name().variant.isAligned);
        QVERIFY(byKernel(call).equal(together.slice(0, 3, 4)));
    }

    void wideningRoundsOnce() {
        for (const Kind& kind : kinds()) {
            for (const int64_t width : {264, 131}) {
                const WeightRows matrix = randomMatrix(kind, 7, width);
                const at::Tensor expected = inDoubles(matrix).to(at::kFloat).to(kind.values).narrow(0, 2, 5);
                const gpu::WideningCall call{matrix.narrow(2, 5), kind.values};
                QVERIFY2(byKernel(call).equal(expected), call.name().describe().c_str());
                QVERIFY(call.plain().equal(expected));
            }
        }
    }

    void everyByteIsDecodedAsLibTorchDoes() {
        for (const at::ScalarType type : {at::kChar, at::kFloat8_e4m3fn}) {
            for (int64_t shift = 0; shift < 4; ++shift) {
                const at::Tensor values = at::arange(256).roll(shift).to(at::kByte).view({1, -1}).view(type);
                const at::Tensor widened = byKernel(gpu::WideningCall{{values}});
                QVERIFY(widened.allclose(values.to(at::kFloat), 0, 0, /*equal_nan=*/true));
            }
        }
    }

    void fewTokensWidenNothingInMemory() {
        SIMULATED_ONLY();
        const WeightRows matrix{at::ones({512, 256}, at::device(gpu(0)).dtype(at::kChar)),
                                at::ones({512}).view(at::kByte).to(gpu(0)),
                                {.codec = Codec::Int8, .scales = ScaleType::Float32},
                                512,
                                256};
        const auto bytesTaken = [&](int64_t tokens) {
            const at::Tensor input = at::ones({tokens, 256}, gpu(0));
            const int64_t before = readMemory(gpu(0)).total;
            readMemory(gpu(0));
            gpu::multiply(input, {matrix});
            return readMemory(gpu(0)).totalPeak - before;
        };
        QCOMPARE(bytesTaken(16), 4 * 16 * 512);
        QCOMPARE_GE(bytesTaken(17), 4 * (17 + 256) * 512);
    }
};

LAYERLANE_SUITE(GpuProductsTest)

}  // namespace layerlane::test

#include "gpu_products_test.moc"
