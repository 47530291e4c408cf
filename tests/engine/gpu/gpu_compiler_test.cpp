#include "core/base/platform/shared_library.h"
#include "core/base/platform/system.h"
#include "core/kernels/cuda/gated_product.h"
#include "tests/engine/gpu/kernel_suite.h"

namespace layerlane::test {

/// Compiling, keeping and trusting the GPU kernels.
class GpuCompilerTest : public GpuSuite {
    Q_OBJECT

    /// Empty if the tests have not been given one.
    static std::filesystem::path nvrtc() {
        const std::optional<std::string> folder = environmentVariable("LAYERLANE_NVRTC");
        if (!folder) return {};
        const SharedLibrary builtIns(*folder + "/libnvrtc-builtins.so.13.0");
        return *folder + "/libnvrtc.so.13";
    }
    static constexpr const char* withoutNvrtc =
        "LAYERLANE_NVRTC does not name a folder with NVRTC, as it does under ./run test.";

    /// Every kernel, and the product for every way of reading a matrix.
    static std::vector<gpu::KernelName> kernels() {
        using enum Codec;
        const gpu::Variant q4k{BFloat16, {Q4_K}, true};
        const gpu::Variant awq{Float16, groupedEncodings().back(), true, 1, true};
        std::vector<gpu::KernelName> all{{"", "WideningArguments", q4k},
                                         {"", "WideningArguments", awq},
                                         {"", "ProductArguments", {Float32, {Float16}, false, 2}},
                                         {"", "ProductArguments", {BFloat16, {Q5_K}, true, gpu::mostTokens}},
                                         {"", "GatedProductArguments", q4k},
                                         {"", "ExpertInnerArguments", q4k},
                                         {"", "ExpertSumArguments", awq},
                                         {"", "AttentionArguments", {BFloat16, {Int8}, true, 4, false, 16}}};
        for (const char* plain : {"GatingArguments", "HeadsArguments", "RoutingArguments",
                                  "RecurrenceArguments", "ConvolutionArguments"})
            all.push_back({"", plain, {Float16}});
        std::vector<Encoding> encodings = groupedEncodings();
        encodings.insert(encodings.end(), {{BFloat16}, packedEncoding});
        for (auto codec = Q4_0; isGgufBlocks(codec); codec = static_cast<Codec>(static_cast<int>(codec) + 1))
            encodings.push_back({codec});
        for (const Encoding& encoding : encodings)
            all.push_back(
                {"", "ProductArguments", {BFloat16, encoding, true, 1, storesTranspose(encoding.codec)}});
        return all;
    }

private Q_SLOTS:
    void everyKernelCompilesForTheOldestAndNewestCards() {
        SIMULATED_ONLY();
        if (nvrtc().empty()) QSKIP(withoutNvrtc);
        for (const gpu::KernelName& name : kernels()) {
            for (const int capability : {75, 120})
                VERIFY_CONTAINS(gpu::compile(nvrtc(), name, capability), gpu::entryPoint);
        }
    }

    void aKernelIsCompiledOnceUnlessItsFileIsDamaged() {
        SIMULATED_ONLY();
        if (nvrtc().empty()) QSKIP(withoutNvrtc);
        const TemporaryFolder folder;
        const gpu::KernelName name{"", "GatingArguments", {}};
        const std::string code = gpu::compile(nvrtc(), name, 86);
        QCOMPARE(gpu::compileOnce(nvrtc(), name, 86, folder.path()), code);
        const std::filesystem::path file = *std::filesystem::directory_iterator(folder.path());
        const auto longAgo = std::filesystem::last_write_time(file) - std::chrono::hours(1);
        std::filesystem::last_write_time(file, longAgo);
        QCOMPARE(gpu::compileOnce(nvrtc(), name, 86, folder.path()), code);
        QVERIFY(std::filesystem::last_write_time(file) == longAgo);
        QVERIFY(gpu::compileOnce(nvrtc(), name, 89, folder.path()) != code);
        for (const size_t size : {code.size() / 2, size_t{0}}) {
            std::filesystem::resize_file(file, size);
            QCOMPARE(gpu::compileOnce(nvrtc(), name, 86, folder.path()), code);
        }
        // No folder can be made inside a file.
        QCOMPARE(gpu::compileOnce(nvrtc(), name, 86, file / "kernels"), code);
    }

    void aTrialFailsForAKernelThatGivesWrongNumbers() {
        const gpu::GatingCall call{{gpu::Curve::Silu}, at::ones({1, 1})};
        withLauncher(call, gpu::ThreadOrder::Forwards, [&](gpu::Launcher launcher) {
            const auto withOtherCurve = [&](int64_t threads, void* arguments) {
                static_cast<gpu::GatingArguments*>(arguments)->gating.curve = gpu::Curve::ErfGelu;
                launcher(threads, arguments);
            };
            VERIFY_THROWS(Error, "differs from the CPU's result",
                          gpu::tryOut(call, kernelDevice(), withOtherCurve));
        });
    }

    void aKernelThatFailsItsTrialIsNotUsed() {
        if (!isOnCard()) QSKIP("Only a real card loads kernels.");
        const size_t before = gpu::rejectedKernels().size();
        // No model has blocks of this size, so later tests are not affected.
        const gpu::KernelName name{
            "widening", "WideningArguments", {.weights = {.codec = Codec::Int8, .groupInputs = 8008}}};
        const auto wrong = [](const gpu::LoadedKernel&) {
            gpu::requireAgreement({at::zeros({2})}, {at::ones({2})});
        };
        QVERIFY(gpu::trustedKernel(name, gpu(0), wrong) == nullptr);
        QVERIFY(gpu::trustedKernel(name, gpu(0), wrong) == nullptr);
        QCOMPARE(gpu::rejectedKernels().size(), before + 1);
    }
};

LAYERLANE_SUITE(GpuCompilerTest)

}  // namespace layerlane::test

#include "gpu_compiler_test.moc"
