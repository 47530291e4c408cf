#include "core/checkpoint/formats/tensor_cache.h"

#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "tests/support/system_faults.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class TensorCacheTest : public QObject {
    Q_OBJECT

    static constexpr int64_t entryBytes = 100 * kibibyte;

    /// An entry that is all one letter.
    TensorLocation fetch(TensorCache& cache, char letter, const std::function<void()>& midway = {}) {
        const auto write = [&](AtomicFile& file) {
            ++writes_;
            file.write(std::string(entryBytes / 2, letter));
            if (midway) midway();
            file.write(std::string(entryBytes / 2, letter));
        };
        return cache
            .fetch({letter}, {{"values", DType::named("uint8").value_or(DType()), {entryBytes}, write}})
            .front();
    }

    static bool isAll(const TensorLocation& entry, char letter) {
        return entry.file->readString(entry.offset, entry.bytes) == std::string(entryBytes, letter);
    }

    int64_t fileCount() const {
        return std::distance(std::filesystem::directory_iterator(folder_->path()), {});
    }

    std::unique_ptr<TemporaryFolder> folder_;
    int writes_ = 0;

private Q_SLOTS:
    void init() {
        folder_ = std::make_unique<TemporaryFolder>();
        writes_ = 0;
    }

    void theEntryUsedLongestAgoMakesWay() {
        TensorCache cache(folder_->path(), 5 * entryBytes / 2);
        for (const char letter : {'a', 'b', 'a', 'c', 'a'}) QVERIFY(isAll(fetch(cache, letter), letter));
        QCOMPARE(writes_, 3);
        QCOMPARE(fileCount(), 2);
    }

    void entriesInUseAreNotEvicted() {
        TensorCache cache(folder_->path(), 5 * entryBytes / 2);
        const std::array held{fetch(cache, 'a'), fetch(cache, 'b')};
        VERIFY_THROWS(Error, "would pass its limit of 250 KiB", fetch(cache, 'c'));
        QCOMPARE(fileCount(), 2);
    }

    void anInterruptedWriteLeavesNothingAndADamagedEntryIsReplaced() {
        TensorCache cache(folder_->path(), gibibyte);
        QVERIFY_THROWS_EXCEPTION(Cancelled, fetch(cache, 'a', [] { throw Cancelled(); }));
        QCOMPARE(fileCount(), 0);
        std::filesystem::resize_file(fetch(cache, 'a').file->path(), entryBytes / 2);
        QVERIFY(isAll(fetch(cache, 'a'), 'a'));
    }

    void aWriteThatRunsOutOfRoomKeepsTheOtherEntries() {
        TensorCache cache(folder_->path(), gibibyte);
        fetch(cache, 'a');
        const auto message = failureOnFullDisk(entryBytes / 4, [&] { fetch(cache, 'b'); });
        if (!message) QSKIP("This system cannot limit a file's size.");
        VERIFY_CONTAINS(*message, "free some space");
        QCOMPARE(fileCount(), 1);
        QVERIFY(isAll(fetch(cache, 'a'), 'a') && isAll(fetch(cache, 'b'), 'b'));
    }

    void twoUsersMayWriteAndEvictTheSameEntry() {
        TensorCache first(folder_->path(), 3 * entryBytes / 2);
        TensorCache second(folder_->path(), 3 * entryBytes / 2);
        TensorLocation theirs;
        TensorLocation ours = fetch(first, 'a', [&] { theirs = fetch(second, 'a'); });
        QVERIFY(isAll(theirs, 'a'));
        theirs = {};
        QVERIFY(isAll(fetch(second, 'b'), 'b') && isAll(ours, 'a'));
        // Windows may list a deleted file until it is closed.
        ours = {};
        QCOMPARE(fileCount(), 1);
    }
};

LAYERLANE_SUITE(TensorCacheTest)

}  // namespace layerlane::test

#include "tensor_cache_test.moc"
