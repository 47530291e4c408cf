// Public header.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace layerlane {

/// One of the computers that a plan may use, known by its name. The default is this computer, which has no
/// name and sorts first. The others sort by name, with "node2" before "node10".
class Host {
public:
    /// The most computers that one machine may have besides this one.
    static constexpr int mostOthers = 255;

    Host() = default;
    /// Nothing unless `name` is made of letters, digits and ._-:@[] as the name of an SSH host is.
    static std::optional<Host> named(std::string_view name);

    bool isHere() const { return number_ == 0; }
    const std::string& name() const;
    /// Its name, or "this computer".
    std::string label() const { return isHere() ? "this computer" : name(); }

    bool operator==(const Host&) const = default;
    std::strong_ordering operator<=>(const Host& other) const {
        return number_ == other.number_ ? std::strong_ordering::equal : compareNames(other);
    }

private:
    std::strong_ordering compareNames(const Host& other) const;

    /// Its place among the names that this process has met. A plan holds several for each module, so it is
    /// small.
    uint16_t number_ = 0;
};

}  // namespace layerlane
