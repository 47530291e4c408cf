#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "core/base/platform/control_groups.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

/// How one version of control groups names things.
struct GroupVersion {
    /// As /proc/self/cgroup and the mount's options list it. Version 2 lists none.
    std::string controller;
    std::string fileSystem;
    std::string usualMount;
    /// Past memory.high a process is not killed, but it is throttled and swapped out.
    std::vector<std::string> limits;
    std::string usage;
    /// The line of memory.stat that counts cached files which would be given up first.
    std::string reclaimable;
};

/// Where a part of the hierarchy can be read. A container sees only its own group and those below it.
struct GroupMount {
    std::filesystem::path topGroup;
    std::filesystem::path folder;
};

bool listsController(const std::string& list, const GroupVersion& version) {
    return version.controller.empty() ? list.empty()
                                      : std::ranges::count(split(list, ','), version.controller) > 0;
}

/// The lines have the form "4:memory:/batch/job7".
std::filesystem::path ownGroup(const std::filesystem::path& root, const GroupVersion& version) {
    std::ifstream lines(root / "proc/self/cgroup");
    for (std::string line; std::getline(lines, line);) {
        const std::vector<std::string> fields = split(line, ':');
        if (fields.size() > 2 && listsController(fields[1], version))
            return line.substr(fields[0].size() + fields[1].size() + 2);
    }
    return "/";
}

/// The kernel writes a space or a backslash in a mount's path as three octal digits.
std::string withoutMountEscapes(std::string path) {
    for (const auto& [escape, plain] : {std::pair("\\040", " "), std::pair("\\134", "\\")}) {
        for (size_t at = path.find(escape); at != std::string::npos; at = path.find(escape, at + 1))
            path.replace(at, 4, plain);
    }
    return path;
}

/// The lines have the form "40 36 0:36 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory".
std::vector<GroupMount> mountsOf(const std::filesystem::path& root, const GroupVersion& version) {
    std::vector<GroupMount> mounts;
    std::ifstream lines(root / "proc/self/mountinfo");
    for (std::string line; std::getline(lines, line);) {
        const std::vector<std::string> fields = split(line, ' ');
        if (fields.size() < 10 || fields[fields.size() - 3] != version.fileSystem) continue;
        if (version.controller.empty() || listsController(fields.back(), version))
            mounts.push_back({withoutMountEscapes(fields[3]), withoutMountEscapes(fields[4])});
    }
    if (mounts.empty()) mounts.push_back({"/", version.usualMount});
    return mounts;
}

void keepWithinGroup(HostMemory& memory, const std::filesystem::path& folder, const GroupVersion& version) {
    const std::filesystem::path statistics = folder / "memory.stat";
    // Version 1 also gives the least limit of the groups above, which a container cannot see.
    std::vector limits{kernelFigure(statistics, "hierarchical_memory_limit ")};
    for (const std::string& name : version.limits) limits.push_back(kernelFigure(folder / name));
    const int64_t used = kernelFigure(folder / version.usage).value_or(0) -
                         kernelFigure(statistics, version.reclaimable).value_or(0);
    for (const std::optional<int64_t>& limit : limits) {
        if (limit) memory.keepWithin(*limit, used);
    }
}

void keepWithinHierarchy(HostMemory& memory, const std::filesystem::path& root, const GroupVersion& version) {
    const std::filesystem::path group = ownGroup(root, version);
    for (const GroupMount& mount : mountsOf(root, version)) {
        std::filesystem::path folder = root / mount.folder.relative_path();
        keepWithinGroup(memory, folder, version);
        for (const std::filesystem::path& name : group.lexically_relative(mount.topGroup)) {
            if (name == "." || name == "..") break;
            keepWithinGroup(memory, folder /= name, version);
        }
    }
}

}  // namespace

std::optional<int64_t> kernelFigure(const std::filesystem::path& file, std::string_view label) {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with(label))
            return parseInteger(split(trimmed(line.substr(label.size())), ' ').front());
    }
    return std::nullopt;
}

void keepWithinControlGroups(HostMemory& memory, const std::filesystem::path& root) {
    keepWithinHierarchy(memory, root,
                        {"memory",
                         "cgroup",
                         "/sys/fs/cgroup/memory",
                         {"memory.limit_in_bytes"},
                         "memory.usage_in_bytes",
                         "total_inactive_file "});
    keepWithinHierarchy(
        memory, root,
        {"", "cgroup2", "/sys/fs/cgroup", {"memory.max", "memory.high"}, "memory.current", "inactive_file "});
}

}  // namespace layerlane
