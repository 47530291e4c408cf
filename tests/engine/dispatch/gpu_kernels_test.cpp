#include "core/base/platform/shared_library.h"
#include "core/base/platform/system.h"
#include "core/device/memory.h"
#include "core/kernels/cuda/gpu_product.h"
#include "core/kernels/rotation.h"
#include "tests/engine/reference_blocks.h"
#include "tests/engine/speedups/packed_rows.h"
#include "tests/engine/support.h"
#include "tests/gpu/host_threads.h"

namespace layerlane::test {

/// Runs the source of our GPU kernels: on the CPU, thread by thread, and on a card if there is one.
class GpuKernelsTest : public GpuSuite {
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

    template <typename Arguments, typename Call>
    static at::Tensor byKernel(Call call) {
        if (isOnCard()) {
            for (at::Tensor* tensor : call.tensors()) {
                if (tensor->defined()) *tensor = withSameLayoutOnCard(*tensor);
            }
            return call.launch(gpu::LoadedKernel(call.name(), gpu(0))).cpu();
        }
        const gpu::Variant variant = call.name().variant;
        return call.launch([&](int64_t threads, void* arguments) {
            gpu::runOnHost(threads, [&] { gpu::runKernel(variant, *static_cast<Arguments*>(arguments)); });
        });
    }

    static at::Tensor withSameLayoutOnCard(const at::Tensor& tensor) {
        const auto elements = static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize());
        return tensor.as_strided({elements}, {1}, 0)
            .to(gpu(0))
            .as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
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
        // KernelsTest holds the CPU's decoding of these to the reference.
        if (isGgufBlocks(matrix.encoding.codec)) return matrix.widened(at::kDouble);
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
        const at::Tensor weights = inDoubles(call.matrix).t();
        const at::Tensor expected = input.mm(weights) + call.bias;
        const at::Tensor magnitude = input.abs().mm(weights.abs()) + call.bias.abs();
        const int bits = result.scalar_type() == at::kFloat ? 24 : result.scalar_type() == at::kHalf ? 11 : 8;
        const at::Tensor bound =
            magnitude * std::ldexp(input.size(1) + 3, -24) + expected.abs() * std::ldexp(1, -bits);
        return (result.to(at::kDouble) - expected).abs().le(bound).all().item<bool>();
    }

    static gpu::ProductCall randomProduct(const Kind& kind, int64_t tokens, int64_t rows, int64_t width) {
        return {at::randn({tokens, width}).to(kind.values), randomMatrix(kind, rows, width),
                at::randn({rows}).to(kind.values)};
    }

private Q_SLOTS:
    void productsAreRightAtAwkwardSizes() {
        for (const Kind& kind : kinds()) {
            for (const auto& [tokens, rows, width] :
                 std::to_array<std::array<int64_t, 3>>({{1, 1, 1}, {1, 9, 1288}, {3, 3, 261}, {8, 2, 136}})) {
                const gpu::ProductCall call = randomProduct(kind, tokens, rows, width);
                QVERIFY2(isRightProduct(byKernel<gpu::ProductArguments>(call), call),
                         concat(call.name().describe(), ", width ", width).c_str());
            }
        }
    }

    void everyGgufTypeIsDecodedAsItsReferenceDoes() {
        for (const ReferenceBlocks& reference : referenceBlocks()) {
            const gpu::WideningCall widening{reference.rows};
            QVERIFY2(byKernel<gpu::WideningArguments>(widening).equal(reference.expected),
                     widening.name().describe().c_str());
            const gpu::ProductCall product{at::randn({1, 1280}).to(at::kBFloat16),
                                           reference.shuffled(3, 1280).rows,
                                           at::randn({3}).to(at::kBFloat16)};
            QVERIFY2(isRightProduct(byKernel<gpu::ProductArguments>(product), product),
                     product.name().describe().c_str());
        }
    }

    void packedWeightsGiveTheBitsOfPlainOnes() {
        const at::Tensor weights = weightsWithExceptions(5, 1088);
        const WeightRows packed = packedRows(weights);
        QVERIFY(byKernel<gpu::WideningArguments>(gpu::WideningCall{packed, at::kBFloat16}).equal(weights));
        gpu::ProductCall call{
            at::randn({2, 1088}).to(at::kBFloat16), {weights}, at::randn({5}).to(at::kBFloat16)};
        const at::Tensor plain = byKernel<gpu::ProductArguments>(call);
        call.matrix = packed;
        QVERIFY(byKernel<gpu::ProductArguments>(call).equal(plain));
    }

    void aTokensProductIsTheSameInAnyBatchAndAtAnyAddress() {
        gpu::ProductCall call = randomProduct({at::kFloat, at::kChar}, 5, 3, 1288);
        const at::Tensor together = byKernel<gpu::ProductArguments>(call);
        call.input = misaligned(call.input.slice(0, 3, 4));
        QVERIFY(!call.name().variant.isAligned);
        QVERIFY(byKernel<gpu::ProductArguments>(call).equal(together.slice(0, 3, 4)));
    }

    void wideningRoundsOnce() {
        for (const Kind& kind : kinds()) {
            for (const int64_t width : {264, 131}) {
                const WeightRows matrix = randomMatrix(kind, 7, width);
                const at::Tensor expected = inDoubles(matrix).to(at::kFloat).to(kind.values).narrow(0, 2, 5);
                const gpu::WideningCall call{matrix.narrow(2, 5), kind.values};
                QVERIFY2(byKernel<gpu::WideningArguments>(call).equal(expected),
                         call.name().describe().c_str());
                QVERIFY(call.plain().equal(expected));
            }
        }
    }

    void everyByteIsDecodedAsLibTorchDoes() {
        for (const at::ScalarType type : {at::kChar, at::kFloat8_e4m3fn}) {
            for (int64_t shift = 0; shift < 4; ++shift) {
                const at::Tensor values = at::arange(256).roll(shift).to(at::kByte).view({1, -1}).view(type);
                const at::Tensor widened = byKernel<gpu::WideningArguments>(gpu::WideningCall{{values}});
                QVERIFY(widened.allclose(values.to(at::kFloat), 0, 0, /*equal_nan=*/true));
            }
        }
    }

    void rotationIsLibTorchs() {
        for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16, at::kHalf}) {
            for (const auto& [tables, width, pairsNeighbours] :
                 std::to_array<std::array<int64_t, 3>>({{1, 70, 0}, {2, 36, 0}, {2, 70, 1}, {1, 6, 1}})) {
                // A part of a joined projection's output.
                const at::Tensor heads = at::randn({2, 3, 5, 80}).to(dtype).narrow(2, 1, 3).narrow(3, 5, 70);
                const at::Tensor angles = at::randn({tables, 3, 1, width});
                const RotationCall call{heads, angles.cos().to(dtype), angles.sin().to(dtype),
                                        pairsNeighbours != 0};
                // In float32 a card may fuse the product and the sum.
                VERIFY_CLOSE(byKernel<gpu::RotationArguments>(call), call.plain(),
                             dtype == at::kFloat ? 1e-6 : 0);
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
            gpu::multiply(input, matrix, {});
            return readMemory(gpu(0)).totalPeak - before;
        };
        QCOMPARE(bytesTaken(8), 4 * 8 * 512);
        QCOMPARE_GE(bytesTaken(9), 4 * (9 + 256) * 512);
    }

    void aKernelThatGivesWrongNumbersIsNotUsed() {
        if (!isOnCard()) QSKIP("Only a real card loads kernels.");
        const size_t before = gpu::rejectedKernels().size();
        // No model has blocks of this size, so later tests are not affected.
        const gpu::KernelName name{
            "widening", "WideningArguments", {.weights = {.codec = Codec::Int8, .groupInputs = 8008}}};
        const auto wrong = [](const gpu::LoadedKernel&) { return std::pair(at::zeros({2}), at::ones({2})); };
        QVERIFY(gpu::trustedKernel(name, gpu(0), wrong) == nullptr);
        QVERIFY(gpu::trustedKernel(name, gpu(0), wrong) == nullptr);
        QCOMPARE(gpu::rejectedKernels().size(), before + 1);
    }

    void kernelsCompileForTheOldestAndNewestCards() {
        SIMULATED_ONLY();
        const std::optional<std::string> folder = environmentVariable("LAYERLANE_NVRTC");
        if (!folder) QSKIP("LAYERLANE_NVRTC does not name a folder with NVRTC, as it does under ./run test.");
        const SharedLibrary builtIns(*folder + "/libnvrtc-builtins.so.13.0");
        const gpu::ProductCall product = randomProduct(kinds().back(), 3, 1, 256);
        const at::Tensor heads = at::ones({1, 1, 1, 2}, at::kHalf);
        for (const gpu::KernelName& name :
             {product.name(), gpu::WideningCall{product.matrix, at::kHalf}.name(),
              gpu::ProductCall{product.input, referenceBlocks().front().rows}.name(),
              gpu::KernelName{"widening",
                              "WideningArguments",
                              {Codec::Float16, {Codec::Awq, Dialect::Awq, ScaleType::Float16, 4, true}}},
              RotationCall{heads, heads, heads}.name()}) {
            for (const int capability : {75, 120})
                VERIFY_CONTAINS(gpu::compile(*folder + "/libnvrtc.so.13", name, capability), gpu::entryPoint);
        }
    }
};

LAYERLANE_SUITE(GpuKernelsTest)

}  // namespace layerlane::test

#include "gpu_kernels_test.moc"
