#pragma once

#include <QProcess>

#include <optional>

#include "core/base/platform/temporary_folder.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// An OpenSSH server on loopback with its own keys, user and home. While it exists, `ssh` knows it as "box",
/// knows "shut" as a port where nothing listens, and reads none of the user's files.
class SshServer {
public:
    /// LAYERLANE_SSHD, or the system's; empty if there is neither.
    static QString program();

    SshServer();
    ~SshServer();
    SshServer(const SshServer&) = delete;
    SshServer& operator=(const SshServer&) = delete;

    std::filesystem::path home() const { return folder_.path() / "home"; }
    /// Makes the key need a passphrase, or none again.
    void changePassphrase(const QString& from, const QString& to) const;
    /// An executable shell script in the home folder.
    QString writeScript(const std::string& name, const std::string& body) const;

private:
    QString path(const std::string& name) const;
    void writeServerFiles(int port) const;
    void writeClientFiles(int port, int shutPort) const;

    TemporaryFolder folder_;
    QProcess server_;
    std::optional<ScopedVariables> variables_;
};

}  // namespace layerlane::test
