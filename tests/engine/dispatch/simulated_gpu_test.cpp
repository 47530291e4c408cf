#include <c10/core/StreamGuard.h>

#include "core/device/failure.h"
#include "core/device/streams.h"
#include "core/dispatch/streaming/uploader.h"
#include "tests/engine/toy_modules.h"

namespace layerlane::test {

class SimulatedGpuTest : public SimulatedSuite {
    Q_OBJECT

    /// Four pinned ones, a place for them on GPU 0, and a second stream to copy on.
    struct Copy {
        at::Tensor host = at::ones({4});
        at::Tensor device;
        c10::Stream stream = newStream(gpu(0));
        c10::Event event{gpu(0).type()};

        Copy() {
            currentGpus()->pin(host.data_ptr(), host.nbytes());
            const c10::StreamGuard guard(stream);
            device = at::empty({4}, gpu(0));
        }
        ~Copy() {
            simulated::Runtime::Handle()->synchronizeDevice(0);
            currentGpus()->unpin(host.data_ptr());
        }
        Copy(const Copy&) = delete;
        Copy& operator=(const Copy&) = delete;

        void upload() {
            const c10::StreamGuard guard(stream);
            device.copy_(host, true);
            event.record(stream);
        }
        void wait() const { event.block(currentStream(gpu(0))); }
    };

private Q_SLOTS:

    void refusesMixedDevicesExceptScalarsAndIndices() {
        const at::Tensor values = at::arange(3.0, gpu(0));
        VERIFY_THROWS(c10::Error, "same device", values + at::ones({3}));
        VERIFY_THROWS(c10::Error, "same device", at::cat({values, values.to(gpu(1))}));
        QCOMPARE((at::scalar_tensor(2) * values).device(), gpu(0));
        QCOMPARE(values.index({at::tensor({2}, at::kLong)}).item<int>(), 2);
    }

    void computesAsTheCpuDoes() {
        const at::Tensor image = at::randn({1, 2, 5, 5});
        const at::Tensor kernel = at::randn({3, 2, 3, 3});
        const auto compute = [](const at::Tensor& x, const at::Tensor& w) {
            return at::conv2d(x, w).flatten(1).softmax(1).nonzero().sum() * at::conv2d(x, w);
        };
        QVERIFY(compute(image.to(gpu(1)), kernel.to(gpu(1))).cpu().equal(compute(image, kernel)));
    }

    void memoryIsCountedAgainstTheCapacityLessAReserve() {
        simulateGpus({8 * mebibyte});
        const int64_t host = bytesOn(cpuDevice);
        const at::Tensor held = at::empty({7 * mebibyte / 4}, gpu(0));
        QCOMPARE(bytesOn(gpu(0)), 7 * mebibyte);
        QCOMPARE(bytesOn(cpuDevice), host);
        QVERIFY(held.cpu().isnan().all().item<bool>());
        QVERIFY_THROWS_EXCEPTION(c10::OutOfMemoryError, at::empty({1}, gpu(0)));
    }

    void aCopyThatIsWaitedForIsRight() {
        Copy copy;
        copy.upload();
        copy.wait();
        QCOMPARE(copy.device.sum().item<int>(), 4);
    }

    void findsAMissingWait() {
        Copy copy;
        copy.upload();
        VERIFY_THROWS(Error, "without waiting for the stream that writes it", copy.device.sum());
    }

    void aPinnedBufferReusedEarlySpoilsTheCopy() {
        Copy copy;
        copy.upload();
        copy.host.zero_();
        copy.wait();
        QCOMPARE(copy.device.sum().item<int>(), 0);
    }

    void aDownloadReadEarlyHasNotArrived() {
        const Copy copy;
        copy.host.copy_(at::zeros({4}, gpu(0)), true);
        QCOMPARE(copy.host.sum().item<int>(), 4);
        currentStream(gpu(0)).synchronize();
        QCOMPARE(copy.host.sum().item<int>(), 0);
    }

    void findsABufferOverwrittenWhileInUse() {
        Copy copy;
        copy.upload();
        copy.wait();
        const at::Tensor result = copy.device * 2;
        VERIFY_THROWS(Error, "overwritten while another stream", copy.upload());
    }

    void findsABufferFreedWhileInUse() {
        for (const bool recorded : {true, false}) {
            Copy copy;
            copy.upload();
            copy.wait();
            const at::Tensor result = copy.device * 2;
            if (recorded) copy.device.record_stream(currentStream(gpu(0)));
            copy.device.reset();
            VERIFY_THROWS(Error, recorded ? "nothing was thrown" : "freed while another stream",
                          result.sum());
        }
    }

    void uploadsLargerThanTheRingArriveWholeWithinBounds() {
        Uploader uploader(gpu(0), {.overlap = 4000, .pinnedBuffer = 100});
        const at::Tensor total = at::zeros({1000}, gpu(0));
        readMemory(gpu(0));
        for (int round = 1; round <= 10; ++round) {
            const at::Tensor uploaded = uploader.reserve({1000}, at::kFloat);
            uploader.send(at::arange(1000.0) * round, uploaded);
            total.add_(uploaded);
            uploader.release(uploaded);
        }
        // The sum, the upload in use, and the one before it.
        QCOMPARE(readMemory(gpu(0)).totalPeak, 3 * 4000);
        QVERIFY(total.cpu().equal(at::arange(1000.0) * 55));
    }

    void refusedPinningFallsBackToOrdinaryMemory() {
        simulated::Runtime::Handle()->faults.refusePinning = true;
        Linear model(toyWidth, toyWidth);
        const at::Tensor input = at::randn({toyWidth});
        const at::Tensor expected = model(input);
        const Warnings warnings;
        cpuOffload(model);
        VERIFY_CLOSE(model(input), expected, 1e-6);
        VERIFY_CONTAINS(warnings.text, "refused to pin memory");
    }

    void aBrokenLinkIsFoundOnceAndAvoided() {
        simulated::Runtime::Handle()->faults.smallestLostPeerCopy = 0;
        const Warnings warnings;
        const at::Tensor values = at::randn({8});
        for (int copy = 0; copy < 2; ++copy)
            QVERIFY(moveTensor(values.to(gpu(0)), gpu(1)).cpu().equal(values));
        QCOMPARE(warnings.text,
                 "Direct copies from GPU 0 to GPU 1 lose data, so they go through RAM instead.\n");
    }

    void aLinkThatLosesOnlyLargeCopiesIsFoundToo() {
        simulated::Runtime::Handle()->faults.smallestLostPeerCopy = 64 * kibibyte;
        const Warnings warnings;
        for (const int64_t columns : {2, 8, 300, 4000}) {
            const at::Tensor values = at::randn({8, columns});
            QVERIFY(moveTensor(values.to(gpu(0)).t(), gpu(1)).cpu().equal(values.t()));
            QCOMPARE(warnings.text.empty(), columns < 4000);
        }
    }

    void anIndexOutOfRangeIsFatalAsOnACard() {
        const at::Tensor table = at::ones({4, 2}, gpu(0));
        const Error any("Something else.");
        VERIFY_THROWS(c10::Error, "Dimension out of range", table.softmax(7));
        QVERIFY(!describeFailure(any).isFatal);
        VERIFY_THROWS(c10::Error, "out of range",
                      table.index_select(0, at::full({1}, 4, table.options().dtype(at::kLong))));
        QVERIFY(describeFailure(any).isFatal);
        VERIFY_THROWS(Error, "device-side assert triggered", table.sum());
    }
};

LAYERLANE_SUITE(SimulatedGpuTest)

}  // namespace layerlane::test

#include "simulated_gpu_test.moc"
