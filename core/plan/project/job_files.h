#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace layerlane {

/// The files that a job reads or writes, each with its role in words, so that no output takes the place of
/// one of them.
class JobFiles {
public:
    /// `role` completes "It is …", as in "the device map".
    void add(const std::filesystem::path& path, const std::string& role);
    /// Adds the names that opening a model looks for there. A new file under one of them would change the
    /// model too.
    void addModelFolder(const std::filesystem::path& folder);

    /// Throws InputError if `path` is one of the files or leads to one, whether or not it exists yet.
    void requireUnused(const std::filesystem::path& path) const;

    static constexpr const char* modelRole = "one of the model's own files, which are only ever read";

private:
    std::vector<std::pair<std::filesystem::path, std::string>> files_;
};

/// What a run writes besides its project. Each kind has a mark at its start.
enum class OutputKind : uint8_t { Tensors, Trace };

/// The marks: the text that a trace begins with, and the purpose in a safetensors file's metadata.
constexpr std::string_view traceOpening = R"({"otherData":{"generator":"Layerlane"},)";
constexpr std::string_view outputsPurpose = "outputs";

/// Throws InputError if there is a file at `path` that is neither empty nor an earlier output of that kind.
void requireReplaceable(const std::filesystem::path& path, OutputKind kind);

}  // namespace layerlane
