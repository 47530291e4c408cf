#pragma once

#include <QCoreApplication>
#include <QProcess>

#include <filesystem>
#include <string>

#include "core/base/json.h"
#include "core/base/platform/file.h"

namespace layerlane::test {

/// One run of layerlane-cli, or of another program that takes a command line.
class CommandLine : public QProcess {
public:
    struct Outcome {
        /// -1 if a signal ended it.
        int status;
        std::string output;
        std::string errors;

        Json json() const { return parseJson(output, errors); }
    };

    /// The one beside the tests, unless LAYERLANE_CLI names another.
    static QString usualProgram() {
        return qEnvironmentVariable("LAYERLANE_CLI",
                                    QCoreApplication::applicationDirPath() + "/layerlane-cli");
    }

    /// Starts it in a folder. "<empty>" stands for an empty argument.
    CommandLine(const std::filesystem::path& folder, const QString& commandLine) {
        setWorkingDirectory(QString::fromStdString(utf8(folder)));
        QStringList words = splitCommand(commandLine);
        words.replaceInStrings("<empty>", "");
        start(usualProgram(), words);
    }

    explicit CommandLine(const QStringList& words, const QString& executable = usualProgram()) {
        start(executable, words);
    }

    Outcome finish(const QByteArray& input = {}) {
        if (state() != NotRunning) write(input);
        closeWriteChannel();
        return awaitEnd();
    }

    /// Leaves its standard input open.
    Outcome awaitEnd(int milliseconds = -1) {
        waitForFinished(milliseconds);
        if (state() != NotRunning) return {-1, "", "It did not end."};
        return {exitStatus() == NormalExit ? exitCode() : -1, readAllStandardOutput().toStdString(),
                readAllStandardError().toStdString()};
    }
};

}  // namespace layerlane::test
