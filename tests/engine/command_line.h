#pragma once

#include <QCoreApplication>
#include <QProcess>

#include <filesystem>
#include <string>

#include "core/base/json.h"
#include "core/platform/file.h"

namespace layerlane::test {

/// layerlane-cli, started in a folder. "<empty>" stands for an empty argument.
class CommandLine : public QProcess {
public:
    struct Outcome {
        /// -1 if a signal ended it.
        int status;
        std::string output;
        std::string errors;

        Json json() const { return parseJson(output, errors); }
    };

    CommandLine(const std::filesystem::path& folder, const QString& commandLine) {
        setWorkingDirectory(QString::fromStdString(utf8(folder)));
        QStringList words = splitCommand(commandLine);
        words.replaceInStrings("<empty>", "");
        start(QCoreApplication::applicationDirPath() + "/layerlane-cli", words);
    }

    Outcome finish(const QByteArray& input = {}) {
        if (state() != NotRunning) write(input);
        closeWriteChannel();
        waitForFinished(-1);
        return {exitStatus() == NormalExit ? exitCode() : -1, readAllStandardOutput().toStdString(),
                readAllStandardError().toStdString()};
    }
};

}  // namespace layerlane::test
