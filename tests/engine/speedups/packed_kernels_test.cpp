#include "core/base/encoding_layout.h"
#include "core/kernels/packing.h"
#include "core/kernels/product.h"
#include "tests/engine/speedups/packed_rows.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class PackedKernelsTest : public InstructionSetSuite {
    Q_OBJECT

    static at::Tensor productOf(Product& product, const WeightRows& weight, int64_t rowsEach) {
        for (int64_t row = 0; row < weight.rows(); row += rowsEach)
            product.add(row, weight.narrow(row, std::min(rowsEach, weight.rows() - row)));
        return product.finish();
    }

    static bool haveSameBits(const at::Tensor& a, const at::Tensor& b) {
        return a.contiguous().view(at::kByte).equal(b.contiguous().view(at::kByte));
    }

private Q_SLOTS:
    void everyBitPatternComesBack() {
        // Each row has 16 high bytes, with every low byte.
        const at::Tensor all = at::arange(65536).to(at::kShort).view(at::kBFloat16).view({16, 4096});
        const at::Tensor expected = all.view(at::kShort).to(at::kInt) * 65536;
        QVERIFY(packedRows(all).widened(at::kFloat).view(at::kInt).equal(expected));
    }

    void rareExponentsComeBackToo() {
        const at::Tensor weights = weightsWithExceptions(37, 1088);
        const WeightRows packed = packedRows(weights);
        QVERIFY(packed.sides.count_nonzero().item<int64_t>() > 0);
        QVERIFY(haveSameBits(packed.widened(at::kBFloat16), weights));
        QVERIFY(haveSameBits(packed.narrow(5, 9).widened(at::kBFloat16), weights.narrow(0, 5, 9)));
        const at::Tensor rows = at::tensor({36, 0, 7, 7}, at::kLong);
        QVERIFY(haveSameBits(packed.select(rows).widened(at::kBFloat16), weights.index_select(0, rows)));
    }

    void aWideMatrixTakesAboutTwelveBits() {
        const WeightRows packed = packedRows(at::randn({64, 4096}).to(at::kBFloat16));
        QCOMPARE_LE(8.0 * static_cast<double>(packed.values.nbytes() + packed.sides.nbytes()) / (64 * 4096),
                    12.1);
    }

    void productsHaveTheBitsOfPlainOnes() {
        for (const int64_t tokens : {1, 2, 3, 5, 11, 12, 37}) {
            for (const auto& [rows, width] :
                 std::to_array<std::array<int64_t, 2>>({{1, 64}, {37, 1088}, {131, 192}})) {
                const at::Tensor weights = weightsWithExceptions(rows, width);
                const WeightRows packed = packedRows(weights);
                const at::Tensor input = at::randn({tokens, width}).to(at::kBFloat16);
                const at::Tensor bias = at::randn({rows}).to(at::kBFloat16);
                QVERIFY2(haveSameBits(productOf(*startDotProduct(input, rows, bias), packed, 13),
                                      productOf(*startDotProduct(input, rows, bias), {weights}, rows)),
                         concat(tokens, " tokens, width ", width).c_str());
                const at::Tensor byRow = at::randn({tokens, rows}).to(at::kBFloat16);
                QVERIFY(haveSameBits(productOf(*startSumOfRows(byRow, width, {}), packed, 13),
                                     productOf(*startSumOfRows(byRow, width, {}), {weights}, rows)));
            }
        }
    }

    void aMatrixOfAllExponentsIsTurnedDown() {
        const at::Tensor noise = at::randint(-32768, 32768, {8, 256}, at::kShort).view(at::kBFloat16);
        const WeightRows target = WeightRows::empty({8, 256}, at::kBFloat16, packedEncoding, cpuDevice);
        QVERIFY(!Packer(8, 256).add(noise, target.values));
    }
};

LAYERLANE_SUITE(PackedKernelsTest)

}  // namespace layerlane::test

#include "packed_kernels_test.moc"
