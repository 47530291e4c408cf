#include "core/plan/machine/host.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <tuple>

namespace layerlane {
namespace {

constexpr size_t longestHostName = 255;

/// Names are only ever added, so one that has its number can be read without the lock.
struct HostNames {
    std::mutex mutex;
    std::map<std::string, uint16_t, std::less<>> numbers;
    std::array<const std::string*, UINT16_MAX> byNumber;
};

HostNames& hostNames() {
    static HostNames names;
    return names;
}

bool suitsHostName(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view("._-:@[]").find(c) != std::string_view::npos;
}

auto sortingKeyOfHost(std::string_view name) {
    return std::tuple(name.substr(0, name.find_last_not_of("0123456789") + 1), name.size(), name);
}

}  // namespace

std::optional<Host> Host::named(std::string_view name) {
    if (name.empty() || name.size() > longestHostName || name.front() == '-' ||
        !std::ranges::all_of(name, &suitsHostName))
        return std::nullopt;
    HostNames& names = hostNames();
    const std::lock_guard lock(names.mutex);
    auto found = names.numbers.find(name);
    if (found == names.numbers.end()) {
        if (names.numbers.size() + 1 == names.byNumber.size()) return std::nullopt;
        found = names.numbers.emplace(name, static_cast<uint16_t>(names.numbers.size() + 1)).first;
        names.byNumber.at(found->second) = &found->first;
    }
    Host host;
    host.number_ = found->second;
    return host;
}

const std::string& Host::name() const {
    static const std::string none;
    return isHere() ? none : *hostNames().byNumber.at(number_);
}

std::strong_ordering Host::compareNames(const Host& other) const {
    return sortingKeyOfHost(name()) <=> sortingKeyOfHost(other.name());
}

}  // namespace layerlane
