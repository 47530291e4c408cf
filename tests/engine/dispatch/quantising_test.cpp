#include <ATen/TensorOperators.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/equal.h>

#include <limits>
#include <random>

#include "core/base/encoding_layout.h"
#include "core/kernels/weight_rows.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class QuantisingTest : public QObject {
    Q_OBJECT

    /// The same as in tests/reference/print_ggml_errors.py.
    static at::Tensor seededWeights(int64_t width) {
        std::mt19937 random(1);
        at::Tensor matrix = at::empty({16, width}, at::kFloat);
        auto* weights = matrix.data_ptr<float>();
        for (int64_t i = 0; i < matrix.numel(); ++i) {
            float sum = -3 * 0x1p15F;
            for (int draw = 0; draw < 3; ++draw) sum += static_cast<float>(random() >> 16);
            weights[i] = sum * (i % 97 == 0 ? 0x1p-18F : 0x1p-20F);
        }
        return matrix;
    }

    static at::Tensor rounded(const at::Tensor& matrix) {
        QFETCH_GLOBAL(const Precision, precision);
        return WeightRows::reduced(matrix, precision).widened(at::kFloat);
    }

    static double errorOf(const at::Tensor& matrix) {
        return ((rounded(matrix) - matrix).norm() / matrix.norm()).item<double>();
    }

private Q_SLOTS:
    /// The errors come from tests/reference/print_ggml_errors.py. The widths leave the last batch of groups
    /// incomplete.
    void initTestCase_data() {
        QTest::addColumn<Precision>("precision");
        QTest::addColumn<int>("width");
        QTest::addColumn<double>("ggmlError");
        QTest::newRow("Q8_0") << Precision::Q8_0 << 800 << 0.00627;
        QTest::newRow("Q6_K") << Precision::Q6_K << 768 << 0.02008;
        QTest::newRow("Q5_K") << Precision::Q5_K << 768 << 0.03831;
        QTest::newRow("Q4_K") << Precision::Q4_K << 768 << 0.07577;
        QTest::newRow("Q5_1") << Precision::Q5_K << 800 << 0.03944;
        QTest::newRow("Q5_0") << Precision::Q4_K << 800 << 0.05066;
    }

    void theErrorIsWithinOnePercentOfGgmlsOrLess() {
        QFETCH_GLOBAL(const int, width);
        QFETCH_GLOBAL(const double, ggmlError);
        QCOMPARE_LT(errorOf(seededWeights(width)), 1.01 * ggmlError);
    }

    void weightsOfAnyUsualSizeKeepTheirAccuracy() {
        QFETCH_GLOBAL(const int, width);
        QFETCH_GLOBAL(const double, ggmlError);
        const at::Tensor weights = seededWeights(width);
        QCOMPARE_LT(errorOf(weights * 1e5), 1.05 * ggmlError);
        // The scales of these are subnormal float16s.
        QCOMPARE_LT(errorOf(weights * 1e-3), 1.05 * ggmlError);
        QCOMPARE_LT(errorOf(weights + 1), ggmlError);
        for (const double constant : {0.3, -0.3}) QCOMPARE_LT(errorOf(weights * 0 + constant), 1e-3);
    }

    void zerosAndVanishingWeightsGiveZeros() {
        QFETCH_GLOBAL(const int, width);
        for (const double factor : {0.0, 1e-30, 1e-42})
            QCOMPARE(rounded(seededWeights(width) * factor).count_nonzero().item<int64_t>(), 0);
    }

    void whatCannotBeStoredSpoilsItsBlockAndNoOther() {
        QFETCH_GLOBAL(const Precision, precision);
        QFETCH_GLOBAL(const int, width);
        const at::Tensor clean = rounded(seededWeights(width));
        constexpr float infinity = std::numeric_limits<float>::infinity();
        for (const float odd :
             {std::numeric_limits<float>::quiet_NaN(), infinity, -infinity, 1e12F, -3e38F}) {
            const at::Tensor weights = seededWeights(width);
            weights[1][300] = odd;
            const at::Tensor result = rounded(weights);
            QVERIFY(result[1][300].isnan().item<bool>());
            QCOMPARE((result != clean).sum().item<int64_t>(),
                     blockOf(encodingFor(precision, width).codec).weights);
        }
    }

    void aRowDependsOnNoOther() {
        QFETCH_GLOBAL(const int, width);
        const at::Tensor weights = seededWeights(width);
        QVERIFY(at::equal(rounded(weights.narrow(0, 5, 3)), rounded(weights).narrow(0, 5, 3)));
    }
};

LAYERLANE_SUITE(QuantisingTest)

}  // namespace layerlane::test

#include "quantising_test.moc"
