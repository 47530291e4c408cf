#include <ATen/Parallel.h>

#include "core/base/encoding_layout.h"
#include "core/kernels/block_steps.h"
#include "core/kernels/product.h"
#include "core/kernels/rotation.h"
#include "core/plan/stored_form.h"
#include "tests/engine/reference_blocks.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// Each test runs with every instruction set that this processor has.
class KernelsTest : public InstructionSetSuite {
    Q_OBJECT

    using Start = std::function<std::unique_ptr<Product>(const at::Tensor&, int64_t, const at::Tensor&)>;

    static at::Tensor inSlices(Product& product, const WeightRows& weight, int64_t rowsEach) {
        const int64_t rows = weight.values.size(0);
        for (int64_t row = 0; row < rows; row += rowsEach)
            product.add(row, weight.narrow(row, std::min(rowsEach, rows - row)));
        return product.finish();
    }

    static at::Tensor exactly(const WeightRows& rows) {
        const at::Tensor values = rows.values.to(at::kDouble);
        return rows.sides.defined() ? values * rows.sides.view(at::kFloat).to(at::kDouble).unsqueeze(1)
                                    : values;
    }

    /// The error as a share of the most that summing in float32 and rounding once can give.
    static double shareOfErrorBound(const at::Tensor& result, const at::Tensor& input,
                                    const at::Tensor& inputsByOutputs, const at::Tensor& bias) {
        const at::Tensor expected = input.to(at::kDouble).mm(inputsByOutputs) + bias.to(at::kDouble);
        const at::Tensor magnitude = input.to(at::kDouble).abs().mm(inputsByOutputs.abs()) + bias.abs();
        const int bits = result.scalar_type() == at::kFloat ? 24 : result.scalar_type() == at::kHalf ? 11 : 8;
        const at::Tensor bound = magnitude * std::ldexp(input.size(1) + 3, -24) +
                                 expected.abs() * std::ldexp(1, -bits) + std::ldexp(1, -25);
        return ((result.to(at::kDouble) - expected).abs() / bound).max().item<double>();
    }

    static void checkAtAwkwardSizes(const Start& start, Product::RowIs rowIs) {
        for (const auto [tokens, inputs, outputs] : std::to_array<std::array<int64_t, 3>>({{1, 1, 1},
                                                                                           {1, 67, 259},
                                                                                           {2, 515, 7},
                                                                                           {5, 31, 33},
                                                                                           {11, 129, 130},
                                                                                           {12, 1, 5},
                                                                                           {37, 261, 197},
                                                                                           {259, 19, 35}})) {
            for (const Precision precision : {Precision::Model, Precision::BFloat16, Precision::Float16,
                                              Precision::Float8, Precision::Int8}) {
                const at::ScalarType dtype = std::array{
                    at::kFloat, at::kBFloat16, at::kHalf}[(tokens + static_cast<int>(precision)) % 3];
                const bool rowIsOutput = rowIs == Product::RowIs::Output;
                const WeightRows weight = WeightRows::reduced(
                    rowIsOutput ? at::randn({outputs, inputs}) : at::randn({inputs, outputs}), precision);
                const at::Tensor input = at::randn({tokens, inputs}).to(dtype);
                const at::Tensor bias = at::randn({outputs}).to(dtype);
                const at::Tensor whole = inSlices(*start(input, outputs, bias), weight, 1000);
                QCOMPARE(whole.scalar_type(), dtype);
                QCOMPARE_LE(shareOfErrorBound(whole, input,
                                              rowIsOutput ? exactly(weight).t() : exactly(weight), bias),
                            1);
                QVERIFY(inSlices(*start(input, outputs, bias), weight, 13).equal(whole));
            }
        }
    }

private Q_SLOTS:
    void aLinearsProductMatchesFloat64() { checkAtAwkwardSizes(&startDotProduct, Product::RowIs::Output); }
    void aConv1DsProductMatchesFloat64() { checkAtAwkwardSizes(&startSumOfRows, Product::RowIs::Input); }

    void everyGgufTypeDecodesAsItsReferenceDoes() {
        QCOMPARE(referenceBlocks().size(),
                 static_cast<size_t>(Codec::NVFP4) - static_cast<size_t>(Codec::Q4_0) + 1);
        for (const ReferenceBlocks& blocks : referenceBlocks())
            QVERIFY2(blocks.rows.widened(at::kFloat).equal(blocks.expected),
                     nameOf(blocks.rows.encoding).c_str());
    }

    void exactProductsWithBlocksMatchFloat64() {
        for (const ReferenceBlocks& reference : referenceBlocks()) {
            const ReferenceBlocks blocks =
                reference.shuffled(7, 1280 + (reference.blockWeights() < 256 ? 64 : 0));
            const at::Tensor weights = blocks.expected.to(at::kDouble);
            for (const int64_t tokens : {2, 13}) {
                at::Tensor input = at::randn({tokens, weights.size(1)});
                at::Tensor bias = at::randn({7});
                QCOMPARE_LE(shareOfErrorBound(inSlices(*startDotProduct(input, 7, bias), blocks.rows, 3),
                                              input, weights.t(), bias),
                            1);
                input = at::randn({tokens, 7});
                bias = at::randn({weights.size(1)});
                QCOMPARE_LE(
                    shareOfErrorBound(inSlices(*startSumOfRows(input, bias.size(0), bias), blocks.rows, 3),
                                      input, weights, bias),
                    1);
            }
        }
    }

    void roundedProductsLoseNothingButTheRounding() {
        for (const ReferenceBlocks& reference : referenceBlocks()) {
            const int64_t block = reference.blockWeights();
            for (const int64_t width : {block, 4096 + 3 * block}) {
                const ReferenceBlocks blocks = reference.shuffled(7, width);
                // Each 16 inputs are whole multiples of a 127th of their largest, so rounding them changes
                // nothing.
                const at::Tensor codes = at::randint(-127, 128, {3, width / 16, 16}, at::kFloat);
                codes.select(2, 5).fill_(-127);
                const at::Tensor input =
                    (codes * at::randint(-9, -5, {3, width / 16, 1}, at::kFloat).exp2()).flatten(1);
                const at::Tensor bias = at::randn({7});
                const at::Tensor result = inSlices(*startRoundedProduct(input, 7, bias), blocks.rows, 7);
                const at::Tensor weights = blocks.expected.to(at::kDouble).t();
                const at::Tensor error = (result - (input.to(at::kDouble).mm(weights) + bias)).abs();
                const at::Tensor magnitude = input.to(at::kDouble).abs().mm(weights.abs()) + bias.abs();
                QVERIFY2((error / magnitude).max().item<double>() < 2e-6,
                         nameOf(blocks.rows.encoding).c_str());
            }
        }
    }

    void mxfp4InPlanesMultipliesAsGgufsDoes() {
        if (simd::instructionSet() == simd::InstructionSet::Other) return;
        const Encoding inPlanes{
            .codec = Codec::PackedFloat4, .scales = ScaleType::PowerOfTwo, .groupInputs = 32};
        for (const int64_t width : {32, 256, 4096 + 96}) {
            const at::Tensor codes = at::randint(16, {9, width / 32, 32}, at::kByte);
            const at::Tensor scales = at::randint(118, 128, {9, width / 32, 1}, at::kByte);
            const at::Tensor halves = codes.slice(2, 0, 16) + 16 * codes.slice(2, 16);
            const at::Tensor pairs = codes.slice(2, 0, 32, 2) + 16 * codes.slice(2, 1, 32, 2);
            const WeightRows blocks{at::cat({scales, halves}, 2).flatten(1), {}, {Codec::MXFP4}, 9, width};
            const WeightRows planes{pairs.flatten(1), scales.flatten(), inPlanes, 9, width};
            for (const int64_t tokens : {1, 5}) {
                const at::Tensor input = at::randn({tokens, width});
                QVERIFY(inSlices(*startRoundedProduct(input, 9, {}), planes, 5)
                            .equal(inSlices(*startRoundedProduct(input, 9, {}), blocks, 9)));
            }
        }
    }

    void inputsAreRoundedToTheNearestCode() {
        const WeightRows identity = WeightRows::reduced(127 * at::eye(64), Precision::Q8_0);
        const at::Tensor input = at::randn({5, 64});
        const at::Tensor seen = inSlices(*startRoundedProduct(input, 64, {}), identity, 64) / 127;
        const at::Tensor step = input.view({5, 4, 16}).abs().amax(2, /*keepdim=*/true) / 127;
        QCOMPARE_LE(((seen - input).view({5, 4, 16}).abs() / step).max().item<double>(), 0.501);
    }

    void aRoundedProductIsTheSameInAnyBatchAndAnySlices() {
        if (simd::instructionSet() == simd::InstructionSet::Other) return;
        for (const ReferenceBlocks& reference : referenceBlocks()) {
            const WeightRows rows = reference.shuffled(9, 4096 + 3 * reference.blockWeights()).rows;
            const int64_t tokens = rows.encoding.codec == Codec::Q4_K ? 131 : 3;
            const at::Tensor input = at::randn({tokens, rows.inputs});
            const at::Tensor together = inSlices(*startRoundedProduct(input, 9, {}), rows, 9);
            const at::Tensor alone = inSlices(*startRoundedProduct(input.slice(0, -1), 9, {}), rows, 5);
            QVERIFY2(alone.equal(together.slice(0, -1)), nameOf(rows.encoding).c_str());
        }
    }

    void everyEightBitCodeHasItsValue() {
        for (const at::ScalarType type : {at::kChar, at::kFloat8_e4m3fn}) {
            const WeightRows codes{at::arange(256).to(at::kByte).view(type).view({256, 1})};
            const at::Tensor expected = codes.values.to(at::kFloat).t();
            // Conversion never gives fp8's two NaNs.
            const at::Tensor isNumber = ~expected.isnan();
            const at::Tensor result = inSlices(*startDotProduct(at::ones({1, 1}), 256, {}), codes, 256);
            QVERIFY(result.masked_select(isNumber).equal(expected.masked_select(isNumber)));
        }
    }

    void neitherThreadsNorAddressesChangeABit() {
        const at::Tensor weight = at::randn({301, 517});
        const at::Tensor shifted = at::empty({weight.numel() + 1}).slice(0, 1).view_as(weight).copy_(weight);
        const int threads = at::get_num_threads();
        for (const int64_t tokens : {1, 40}) {
            for (const auto& [start, inputs, outputs] :
                 {std::tuple(&startDotProduct, 517, 301), std::tuple(&startSumOfRows, 301, 517)}) {
                const at::Tensor input = at::randn({tokens, inputs});
                at::set_num_threads(1);
                const at::Tensor alone = inSlices(*start(input, outputs, {}), {weight}, 301);
                at::set_num_threads(tokens == 1 ? 9 : 3);
                const at::Tensor shared = inSlices(*start(input, outputs, {}), {shifted}, 250);
                at::set_num_threads(threads);
                QVERIFY(shared.equal(alone));
            }
        }
    }

    void libTorchsOwnPathIsTiledByShapeAlone() {
        const at::Tensor input = at::randn({14, 50});
        const at::Tensor bias = at::randn({61});
        for (const Precision precision : {Precision::Model, Precision::Int8}) {
            const WeightRows weight = WeightRows::reduced(at::randn({61, 50}), precision);
            const auto start = [&] { return startTiledProduct(input, 61, bias, 700); };
            const at::Tensor whole = inSlices(*start(), weight, 61);
            QCOMPARE_LE(shareOfErrorBound(whole, input, exactly(weight).t(), bias), 1);
            QVERIFY(inSlices(*start(), weight, sliceRows(50, 700)).equal(whole));
        }
    }

    void aBlocksSmallStepsAreLibTorchs() {
        for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16}) {
            // A part of a joined projection's output.
            const at::Tensor heads = at::randn({2, 3, 5, 64}).to(dtype).narrow(2, 1, 3);
            for (const int64_t tables : {1, 2}) {
                const at::Tensor angles = at::randn({tables, 3, 1, 64});
                const RotationCall call{heads, angles.cos().to(dtype), angles.sin().to(dtype)};
                // In float32 the product and the sum may be fused.
                VERIFY_CLOSE(call.result(), call.plain(), dtype == at::kFloat ? 1e-6 : 0);
            }
            const at::Tensor weight = at::randn({64}).to(dtype);
            const at::Tensor wide = heads.to(at::kDouble);
            const at::Tensor expected =
                (wide * (wide.square().mean(-1, /*keepdim=*/true) + 0.1).rsqrt()).to(dtype) * weight;
            VERIFY_CLOSE(normalised(heads, weight, 0.1), expected, dtype == at::kFloat ? 2e-6 : 0);
            QVERIFY(withPairsSeparated(heads.contiguous(), 32)
                        .view({-1, 32})
                        .equal(at::cat({heads.reshape({-1, 32}).slice(1, 0, 32, 2),
                                        heads.reshape({-1, 32}).slice(1, 1, 32, 2)},
                                       1)));
        }
    }

    void aNotANumberIsNeverLost() {
        const at::Tensor weight = at::ones({3, 20});
        weight[1][7] = NAN;
        for (const Precision precision :
             {Precision::Model, Precision::BFloat16, Precision::Float8, Precision::Int8}) {
            const at::Tensor result = inSlices(*startDotProduct(at::ones({1, 20}), 3, {}),
                                               WeightRows::reduced(weight, precision), 3);
            QVERIFY(result[0].isnan().equal(at::tensor({0, 1, 0}).to(at::kBool)));
        }
        const at::Tensor input = at::ones({2, 64});
        input[1][40] = NAN;
        const at::Tensor rounded = inSlices(*startRoundedProduct(input, 1, {}),
                                            WeightRows::reduced(at::ones({1, 64}), Precision::Q8_0), 1);
        QVERIFY(rounded.isnan().view(-1).equal(at::tensor({0, 1}).to(at::kBool)));
    }
};

LAYERLANE_SUITE(KernelsTest)

}  // namespace layerlane::test

#include "kernels_test.moc"
