#include "core/dispatch/streaming/prefetcher.h"

#include <random>

#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class PrefetcherTest : public QObject {
    Q_OBJECT

    static constexpr int count = 6;
    static constexpr int64_t block = InputFile::directAlignment;

    class Numbers final : public WeightSource {
    public:
        bool contains(const std::string& /*name*/) const override { return true; }
        at::Tensor read(const std::string& name) const override {
            return at::scalar_tensor(std::stoi(name), at::kInt);
        }
        int64_t bytesOnDisk(const std::string& /*name*/) const override { return 4; }
    };

    class CountingFile final : public InputFile {
    public:
        using InputFile::InputFile;

        bool readDirect(int64_t offset, std::span<std::byte> buffer) const override {
            ++directReads;
            return !refuses && InputFile::readDirect(offset, buffer);
        }

        bool refuses = false;
        mutable std::atomic<int> directReads = 0;
    };

    static at::Tensor readAll(Prefetcher& prefetcher, const DiskWeight& weight) {
        std::vector<at::Tensor> slices;
        prefetcher.forEachSlice(
            weight, [&](int64_t /*row*/, const at::Tensor& slice) { slices.push_back(slice.clone()); });
        return at::cat(slices);
    }

    int take(Prefetcher& prefetcher, size_t index) const {
        return readAll(prefetcher, weights_[index]).item<int>();
    }

    void takeAll(Prefetcher& prefetcher) const {
        for (size_t index = 0; index < count; ++index) take(prefetcher, index);
    }

    /// Tensors of one and of several slices, which start at odd bytes of a file that ends in the middle of a
    /// block.
    void writeFile() {
        tensors_ = {at::arange(3).to(at::kByte), at::randn({2100, 1001}), at::randn({7}),
                    at::randn({900, 3}).to(at::kBFloat16), at::randn({1100000}).to(at::kHalf)};
        std::vector<std::pair<std::string, at::Tensor>> named;
        named.reserve(tensors_.size());
        for (const at::Tensor& tensor : tensors_) named.emplace_back(concat(named.size()), tensor);
        saveTensors(folder_.path() / "file", named);
        file_ = std::make_shared<CountingFile>(folder_.path() / "file");
        weights_.clear();
        for (auto& [name, location] : readSafetensors(file_->path())) {
            location.file = file_;
            weights_.emplace_back(location);
        }
    }

    TemporaryFolder folder_;
    std::shared_ptr<WatchedWeights> source_;
    std::shared_ptr<CountingFile> file_;
    std::vector<at::Tensor> tensors_;
    std::vector<DiskWeight> weights_;

private Q_SLOTS:
    void init() {
        source_ = std::make_shared<WatchedWeights>(std::make_shared<Numbers>());
        weights_.clear();
        for (int index = 0; index < count; ++index)
            weights_.emplace_back(source_, concat(index), at::empty({}, at::kInt));
    }

    void readsAheadInTheObservedOrderWithinItsRing() {
        Prefetcher prefetcher({2 * block});
        for (const size_t index : {0, 4, 2, 5}) take(prefetcher, index);
        source_->takeReads();
        take(prefetcher, 0);
        std::string reads;
        const auto readsSoFar = [&] {
            std::ranges::sort(reads += join(source_->takeReads(), ""));
            return reads;
        };
        QTRY_COMPARE(readsSoFar(), "024");
        prefetcher.settle();
        QVERIFY(source_->takeReads().empty());
    }

    void readsAheadAcrossTheEndOfAPass() {
        Prefetcher prefetcher({block});
        for (int round = 0; round < 2; ++round) takeAll(prefetcher);
        std::string reads;
        const auto readsSoFar = [&] { return reads += join(source_->takeReads(), ""); };
        QTRY_COMPARE(readsSoFar(), "0123450123450");
    }

    void aSteadyOrderWastesNoReads() {
        Prefetcher prefetcher({100 * block});
        for (int round = 0; round < 50; ++round) takeAll(prefetcher);
        QCOMPARE(prefetcher.bytesRead(), 4 * 50 * count);
        prefetcher.settle();
        QCOMPARE_LE(source_->takeReads().size(), 51 * count);
    }

    void anyOrderGetsTheRightTensors() {
        std::mt19937 random(3);
        for (const int64_t blocks : {0, 1, 2, 100}) {
            Prefetcher prefetcher({blocks * block});
            size_t index = 0;
            for (int turn = 0; turn < 2000; ++turn) {
                index = (random() % 8 == 0 ? random() : index + 1) % count;
                QCOMPARE(take(prefetcher, index), static_cast<int>(index));
                if (random() % 100 == 0) prefetcher.settle();
            }
        }
    }

    void aFailedReadIsThrownToWhoeverWantsIt() {
        Prefetcher prefetcher({count * block});
        takeAll(prefetcher);
        source_->failOn("2");
        QCOMPARE(take(prefetcher, 0) + take(prefetcher, 1), 1);
        VERIFY_THROWS(Error, "The disk failed", take(prefetcher, 2));
        source_->failOn("");
        QCOMPARE(take(prefetcher, 2), 2);
    }

    void slicesOfAFileArriveWholeThroughAnyRing() {
        writeFile();
        std::mt19937 random(7);
        for (const bool buffered : {false, true}) {
            for (const int64_t ring : {block, 5 * mebibyte, 9 * mebibyte + block, 64 * mebibyte}) {
                Prefetcher prefetcher({ring, true, buffered});
                size_t index = 0;
                for (int turn = 0; turn < 25; ++turn) {
                    index = (random() % 8 == 0 ? random() : index + 1) % weights_.size();
                    QVERIFY(readAll(prefetcher, weights_[index]).equal(tensors_[index]));
                }
            }
            QCOMPARE(file_->directReads.exchange(0) == 0, buffered);
        }
    }

    void aVisitThatThrowsLeavesItUsable() {
        writeFile();
        Prefetcher prefetcher({9 * mebibyte});
        VERIFY_THROWS(Error, "Enough",
                      prefetcher.forEachSlice(weights_[1], [](int64_t row, const at::Tensor&) {
                          if (row > 0) throw Error("Enough.");
                      }));
        QVERIFY(readAll(prefetcher, weights_[1]).equal(tensors_[1]));
    }

    void refusedDirectReadsFallBackAndSaySoOnce() {
        writeFile();
        file_->refuses = true;
        const Warnings warnings;
        Prefetcher prefetcher({9 * mebibyte});
        for (const size_t index : {1, 3})
            QVERIFY(readAll(prefetcher, weights_[index]).equal(tensors_[index]));
        VERIFY_CONTAINS(warnings.text, "refuses direct reads of " + utf8(file_->path()));
        QCOMPARE(std::ranges::count(warnings.text, '\n'), 1);
    }

    void aFileThatShrinksIsNamed() {
        writeFile();
        std::filesystem::resize_file(file_->path(), 5 * mebibyte + 1);
        Prefetcher prefetcher({9 * mebibyte});
        VERIFY_THROWS(InputError, "has become shorter", readAll(prefetcher, weights_[1]));
    }
};

LAYERLANE_SUITE(PrefetcherTest)

}  // namespace layerlane::test

#include "prefetcher_test.moc"
