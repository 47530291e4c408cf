#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/base/platform/file.h"

namespace layerlane {

/// Gives access to a model's files by their relative names, whether they are in a local folder or on the Hub.
class FileStore {
public:
    FileStore() = default;
    virtual ~FileStore() = default;
    FileStore(const FileStore&) = delete;
    FileStore& operator=(const FileStore&) = delete;

    /// Where they are on this machine, or would be.
    virtual std::filesystem::path folder() const = 0;
    /// Whether the file exists. With `cheaply`, it never uses the network, and returns false if it would have
    /// to.
    virtual bool has(const std::string& name, bool cheaply) = 0;
    /// Null if there is no such file.
    virtual std::shared_ptr<const InputFile> open(const std::string& name) = 0;
    /// The files in `subfolder`, which is "" or ends with a slash. Each name that it returns starts with
    /// `subfolder`.
    virtual std::vector<std::string> list(const std::string& subfolder) = 0;
    /// A sentence that tells the user what to do about that file being missing.
    virtual std::string adviceOnAbsence(const std::string& name) const = 0;
    /// Whether opening weights is slow, and may be done on several threads at once.
    virtual bool opensRemotely() const { return false; }

    std::filesystem::path pathOf(const std::string& name) const { return folder() / pathFromUtf8(name); }
    /// Like open(), but throws InputError if the file is missing. `namedBy` is a phrase for that message,
    /// such as "the index lists it".
    std::shared_ptr<const InputFile> require(const std::string& name, const std::string& namedBy = "");
};

class LocalFiles final : public FileStore {
public:
    explicit LocalFiles(std::filesystem::path folder, InputFile::Watch watch = InputFile::Watch::Changes)
        : folder_(std::move(folder)), watch_(watch) {}

    std::filesystem::path folder() const override { return folder_; }
    bool has(const std::string& name, bool cheaply) override;
    std::shared_ptr<const InputFile> open(const std::string& name) override;
    /// Does not look into further folders.
    std::vector<std::string> list(const std::string& subfolder) override;
    std::string adviceOnAbsence(const std::string& name) const override;

private:
    std::filesystem::path folder_;
    InputFile::Watch watch_;
};

/// The part of a relative name up to and including its last slash.
inline std::string subfolderOf(const std::string& name) {
    return name.substr(0, name.rfind('/') + 1);
}

}  // namespace layerlane
