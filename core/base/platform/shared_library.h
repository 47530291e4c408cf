#pragma once

#include <filesystem>

namespace layerlane {

/// A shared library that has been loaded for good.
class SharedLibrary {
public:
    /// Takes a path, or the file name of one of the system's own libraries. Throws Error on failure.
    explicit SharedLibrary(const std::filesystem::path& file);

    /// Null if it has no such function.
    template <typename Function>
    Function* find(const char* name) const {
        return reinterpret_cast<Function*>(addressOf(name));
    }

private:
    void* addressOf(const char* name) const;

    void* handle_;
};

/// The file of the loaded library that holds this code or data.
std::filesystem::path libraryHolding(const void* address);

}  // namespace layerlane
