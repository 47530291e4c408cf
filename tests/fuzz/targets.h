#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace layerlane::test {

/// A parser, with what must hold of whatever it accepts. libFuzzer and ParserPropertiesTest share these.
struct FuzzTarget {
    const char* name;
    /// Throws Error if the parser refuses the bytes. Anything else that it throws is a finding.
    void (*parse)(std::string_view bytes);
    /// Inputs that it accepts, given the folder of fixtures.
    std::vector<std::string> (*seeds)(const std::filesystem::path& fixtures);

    /// False if they are refused.
    bool accepts(std::string_view bytes) const;
};

const std::vector<FuzzTarget>& fuzzTargets();

}  // namespace layerlane::test
