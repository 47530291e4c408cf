#include "core/dispatch/prefetcher.h"

#include <random>

#include "tests/engine/support.h"

namespace layerlane::test {

class PrefetcherTest : public QObject {
    Q_OBJECT

    static constexpr int count = 6;
    static constexpr int64_t bytesEach = 4;

    class Numbers final : public WeightSource {
    public:
        bool contains(const std::string& /*name*/) const override { return true; }
        at::Tensor read(const std::string& name) const override {
            return at::scalar_tensor(std::stoi(name), at::kInt);
        }
        int64_t bytesOnDisk(const std::string& /*name*/) const override { return bytesEach; }
    };

    int take(Prefetcher& prefetcher, size_t index) const {
        return prefetcher.take(weights_[index]).item<int>();
    }

    void takeAll(Prefetcher& prefetcher) const {
        for (size_t index = 0; index < count; ++index) take(prefetcher, index);
    }

    std::shared_ptr<WatchedWeights> source_;
    std::vector<DiskWeight> weights_;

private Q_SLOTS:
    void init() {
        source_ = std::make_shared<WatchedWeights>(std::make_shared<Numbers>());
        weights_.clear();
        for (int index = 0; index < count; ++index) weights_.push_back({source_, concat(index), bytesEach});
    }

    void readsAheadInTheObservedOrderWithinItsLimit() {
        Prefetcher prefetcher(2 * bytesEach);
        for (const size_t index : {0, 4, 2, 5}) take(prefetcher, index);
        source_->takeReads();
        take(prefetcher, 0);
        std::string reads;
        const auto readsSoFar = [&] { return reads += join(source_->takeReads(), ""); };
        QTRY_COMPARE(readsSoFar(), "042");
        prefetcher.settle();
        QVERIFY(source_->takeReads().empty());
    }

    void aSteadyOrderWastesNoReads() {
        Prefetcher prefetcher(3 * bytesEach);
        for (int round = 0; round < 50; ++round) takeAll(prefetcher);
        QCOMPARE(prefetcher.bytesRead(), bytesEach * 50 * count);
    }

    void anyOrderGetsTheRightTensors() {
        std::mt19937 random(3);
        for (const int64_t limit : {0, 1, 2, 100}) {
            Prefetcher prefetcher(limit * bytesEach);
            size_t index = 0;
            for (int turn = 0; turn < 2000; ++turn) {
                index = (random() % 8 == 0 ? random() : index + 1) % count;
                QCOMPARE(take(prefetcher, index), static_cast<int>(index));
                if (random() % 100 == 0) prefetcher.settle();
            }
        }
    }

    void aFailedReadIsThrownToWhoeverWantsIt() {
        Prefetcher prefetcher(count * bytesEach);
        takeAll(prefetcher);
        source_->failOn("2");
        QCOMPARE(take(prefetcher, 0) + take(prefetcher, 1), 1);
        VERIFY_THROWS(Error, "The disk failed", take(prefetcher, 2));
        source_->failOn("");
        QCOMPARE(take(prefetcher, 2), 2);
    }
};

LAYERLANE_SUITE(PrefetcherTest)

}  // namespace layerlane::test

#include "prefetcher_test.moc"
