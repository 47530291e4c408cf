#pragma once

#include <QTest>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/json.h"
#include "core/base/log.h"
#include "core/base/platform/json_file.h"

namespace layerlane::test {

using SuiteFactory = std::function<std::unique_ptr<QObject>()>;
std::map<QString, SuiteFactory>& suites();

/// Several suites share each executable, to keep the build short.
template <typename Suite>
bool registerSuite() {
    const QString name = QString(Suite::staticMetaObject.className()).section("::", -1);
    return suites().emplace(name, [] { return std::make_unique<Suite>(); }).second;
}

/// Runs the suite that the first argument names, with the rest as Qt Test's arguments; or all suites. With
/// --list-gpu-suites, it names those that have CUDA rows.
int runSuites(QStringList arguments);

/// Under tests/fixtures, or under LAYERLANE_FIXTURES on a machine without the sources.
std::filesystem::path fixture(const std::string& name);

/// A writable copy of a fixture model, inside `parent`.
std::filesystem::path copyOfModel(const std::string& name, const std::filesystem::path& parent);

/// The same for a folder under tests/fixtures/checkpoints.
std::filesystem::path copyOfCheckpoint(const std::string& name, const std::filesystem::path& parent);

/// As they are, where readTextFile() would decode them.
std::string bytesOfFile(const std::filesystem::path& path);

/// Replaces the first `from` in a text file, which must have one.
void editFile(const std::filesystem::path& path, const std::string& from, const std::string& to);

/// Windows allows symbolic links only in developer mode, and MinGW's library makes none.
bool canMakeLinks();

bool isUnderWine();

/// What `action` throws, if that is an `Exception`.
template <typename Exception>
std::string messageThrownBy(const std::function<void()>& action) {
    try {
        action();
    } catch (const Exception& error) {
        return error.what();
    }
    return "(nothing was thrown)";
}

/// Empty if `text` has `part` in it. As an argument, a text that belongs to a temporary lives long enough.
template <typename Part>
std::string complaintIfLacking(const std::string& text, const Part& part) {
    return text.find(part) != std::string::npos ? "" : "The text is: " + text;
}

/// Collects the library's warnings while it exists.
class Warnings {
public:
    Warnings() : handler_([this](const std::string& warning) { text += warning + "\n"; }) {}

    std::string text;

private:
    ScopedWarningHandler handler_;
};

/// Sets environment variables while it exists.
class ScopedVariables {
public:
    explicit ScopedVariables(const std::map<std::string, std::string>& values);
    ~ScopedVariables();
    ScopedVariables(const ScopedVariables&) = delete;
    ScopedVariables& operator=(const ScopedVariables&) = delete;

private:
    std::map<std::string, QByteArray> earlier_;
};

}  // namespace layerlane::test

namespace QTest {
template <>
inline char* toString(const std::string& text) {
    return qstrdup(text.c_str());
}
}  // namespace QTest

#define LAYERLANE_SUITE(Suite) const bool registered##Suite = layerlane::test::registerSuite<Suite>();

#define SKIP_WITHOUT_LINKS()                                                                \
    do {                                                                                    \
        if (!layerlane::test::canMakeLinks()) QSKIP("Symbolic links cannot be made here."); \
    } while (false)

#define COMPARE_JSON(actual, expected) QCOMPARE(layerlane::dumpJson(actual), layerlane::dumpJson(expected))

#define VERIFY_CONTAINS(text, part)                                                        \
    do {                                                                                   \
        const std::string complaint = layerlane::test::complaintIfLacking((text), (part)); \
        QVERIFY2(complaint.empty(), complaint.c_str());                                    \
    } while (false)

/// The statement must throw an `Exception` whose message has `part` in it.
#define VERIFY_THROWS(Exception, part, ...) \
    VERIFY_CONTAINS(layerlane::test::messageThrownBy<Exception>([&] { __VA_ARGS__; }), part)
