#pragma once

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>

#include "core/checkpoint/file_store.h"

namespace layerlane::test {

class MemoryFile final : public InputFile {
public:
    MemoryFile(const std::string& name, std::string_view bytes)
        : InputFile(pathFromUtf8(name), std::ssize(bytes)), bytes_(bytes) {}

    void read(int64_t offset, std::span<std::byte> buffer) const override {
        // No parser may ask for what it has not checked is there.
        if (offset < 0 || offset + std::ssize(buffer) > size())
            throw std::logic_error("A read leaves the file.");
        std::ranges::copy(std::as_bytes(std::span(bytes_)).subspan(offset, buffer.size()), buffer.begin());
    }

private:
    std::string bytes_;
};

class MemoryFiles final : public FileStore {
public:
    std::map<std::string, std::string> contents;

    std::filesystem::path folder() const override { return "memory"; }
    bool has(const std::string& name, bool /*cheaply*/) override { return contents.contains(name); }
    std::shared_ptr<const InputFile> open(const std::string& name) override {
        return has(name, true) ? std::make_shared<const MemoryFile>(name, contents.at(name)) : nullptr;
    }
    std::vector<std::string> list(const std::string& subfolder) override {
        std::vector<std::string> names;
        for (const auto& [name, bytes] : contents) {
            if (subfolderOf(name) == subfolder) names.push_back(name);
        }
        return names;
    }
    std::string adviceOnAbsence(const std::string& /*name*/) const override { return ""; }
};

}  // namespace layerlane::test
