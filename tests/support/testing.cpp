#include "tests/support/testing.h"

#include <iostream>

#include "core/base/platform/file.h"
#include "core/base/platform/system.h"
#include "core/base/platform/temporary_folder.h"

namespace layerlane::test {

std::map<QString, SuiteFactory>& suites() {
    static std::map<QString, SuiteFactory> registered;
    return registered;
}

int runSuites(QStringList arguments) {
    // The user's own cache stays untouched.
    const TemporaryFolder cache;
    qputenv("LAYERLANE_CACHE", utf8(cache.path()).c_str());
    if (arguments.contains("--list-gpu-suites")) {
        for (const auto& [name, make] : suites()) {
            if (make()->inherits("layerlane::test::GpuSuite")) std::cout << name.toStdString() << ' ';
        }
        std::cout << '\n';
        return 0;
    }
    if (arguments.size() > 1 && !arguments[1].startsWith('-')) {
        const auto suite = suites().find(arguments.takeAt(1));
        if (suite == suites().end()) qFatal("There is no such suite in this executable.");
        return QTest::qExec(suite->second().get(), arguments) == 0 ? 0 : 1;
    }
    int failures = 0;
    for (const auto& [name, make] : suites()) failures += QTest::qExec(make().get(), arguments);
    return failures == 0 ? 0 : 1;
}

std::filesystem::path fixture(const std::string& name) {
    return pathFromUtf8(environmentVariable("LAYERLANE_FIXTURES").value_or(LAYERLANE_FIXTURES)) / name;
}

std::filesystem::path copyOfModel(const std::string& name, const std::filesystem::path& parent) {
    std::filesystem::copy(fixture("models/" + name), parent / name);
    return parent / name;
}

std::filesystem::path copyOfCheckpoint(const std::string& name, const std::filesystem::path& parent) {
    std::filesystem::create_directories(parent / name);
    std::filesystem::copy(fixture("checkpoints/" + name), parent / name,
                          std::filesystem::copy_options::recursive);
    return parent / name;
}

std::string bytesOfFile(const std::filesystem::path& path) {
    const InputFile file(path);
    return file.readString(0, file.size());
}

bool canMakeLinks() {
    const TemporaryFolder folder;
    std::error_code error;
    std::filesystem::create_symlink("target", folder.path() / "link", error);
    return !error;
}

bool isUnderWine() {
    return qEnvironmentVariableIsSet("WINECONFIGDIR");
}

ScopedVariables::ScopedVariables(const std::map<std::string, std::string>& values) {
    for (const auto& [name, value] : values) {
        earlier_[name] = qgetenv(name.c_str());
        qputenv(name.c_str(), value.c_str());
    }
}

ScopedVariables::~ScopedVariables() {
    for (const auto& [name, value] : earlier_)
        value.isNull() ? qunsetenv(name.c_str()) : qputenv(name.c_str(), value);
}

void editFile(const std::filesystem::path& path, const std::string& from, const std::string& to) {
    std::string text = readTextFile(path);
    writeTextFile(path, text.replace(text.find(from), from.size(), to));
}

}  // namespace layerlane::test
