#include "core/base/platform/control_groups.h"

#include "core/base/platform/file.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// The kernel's files as schedulers and containers leave them, on a host with 64 GiB of which 60 are free.
class ControlGroupsTest : public QObject {
    Q_OBJECT

    using Files = std::map<std::string, std::string>;
    using Mebibytes = std::pair<int64_t, int64_t>;

    static std::string bytes(int64_t mebibytes) { return concat(mebibytes * mebibyte); }

    /// The total, and what is available.
    static Mebibytes memoryWith(const Files& files) {
        const TemporaryFolder root;
        for (const auto& [name, text] : files) {
            createFolder((root.path() / name).parent_path());
            writeTextFile(root.path() / name, text + "\n");
        }
        HostMemory memory{64 * gibibyte, 60 * gibibyte};
        keepWithinControlGroups(memory, root.path());
        return {memory.total / mebibyte, memory.available / mebibyte};
    }

private Q_SLOTS:
    void aNestedLimitOfVersion1Binds() {
        const std::string top = "sys/fs/cgroup/memory/";
        Files files{{"proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/batch/job:7\n0::/"},
                    {top + "memory.limit_in_bytes", "9223372036854771712"},
                    {top + "other/memory.limit_in_bytes", bytes(1)}};
        QCOMPARE(memoryWith(files), Mebibytes(64 * 1024, 60 * 1024));
        files[top + "batch/job:7/memory.limit_in_bytes"] = bytes(1024);
        files[top + "batch/job:7/memory.usage_in_bytes"] = bytes(100);
        files[top + "batch/job:7/memory.stat"] = "inactive_file 0\ntotal_inactive_file " + bytes(40);
        QCOMPARE(memoryWith(files), Mebibytes(1024, 964));
        // Other jobs have taken most of what the group above allows.
        files[top + "batch/memory.limit_in_bytes"] = bytes(4096);
        files[top + "batch/memory.usage_in_bytes"] = bytes(4000);
        QCOMPARE(memoryWith(files), Mebibytes(1024, 96));
    }

    void aContainerSeesItsOwnGroupAtTheTop() {
        Files files{
            {"proc/self/cgroup", "4:hugetlb,memory:/docker/a b/job"},
            {"proc/self/mountinfo",
             "37 36 0:33 / /groups/cpu rw - cgroup cgroup rw,cpu\n"
             R"(40 36 0:36 /docker/a\040b /groups/ram ro master:9 - cgroup cgroup rw,hugetlb,memory)"},
            {"groups/ram/memory.limit_in_bytes", bytes(2048)}};
        QCOMPARE(memoryWith(files), Mebibytes(2048, 2048));
        files["groups/ram/memory.stat"] = "hierarchical_memory_limit " + bytes(1024);
        QCOMPARE(memoryWith(files), Mebibytes(1024, 1024));
        files["groups/ram/job/memory.limit_in_bytes"] = bytes(512);
        QCOMPARE(memoryWith(files), Mebibytes(512, 512));
    }

    void bothLimitsOfVersion2Bind() {
        const std::string slice = "sys/fs/cgroup/user.slice/";
        Files files{{"proc/self/cgroup", "0::/user.slice/run.scope"},
                    {slice + "memory.max", bytes(2048)},
                    {slice + "memory.high", "max"},
                    {slice + "run.scope/memory.max", "max"},
                    {slice + "run.scope/memory.current", bytes(30)},
                    {slice + "run.scope/memory.stat", "inactive_file " + bytes(10)}};
        QCOMPARE(memoryWith(files), Mebibytes(2048, 2048));
        files[slice + "run.scope/memory.high"] = bytes(700);
        QCOMPARE(memoryWith(files), Mebibytes(700, 680));
    }
};

LAYERLANE_SUITE(ControlGroupsTest)

}  // namespace layerlane::test

#include "control_groups_test.moc"
