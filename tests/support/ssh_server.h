#pragma once

#include <QProcess>

#include <deque>
#include <optional>

#include "core/base/platform/temporary_folder.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// An OpenSSH server on loopback with its own keys, user and home. While it exists, `ssh` knows it as "box",
/// knows "shut" as a port where nothing listens, and reads none of the user's files.
class SshServer {
public:
    /// One more server with the same keys and user, and a home of its own.
    struct Computer {
        std::string name;
        std::string address;
        /// A command that runs its arguments where that address is.
        QStringList launcher;
    };

    static constexpr int sshPortOfComputers = 22;

    /// LAYERLANE_SSHD, or the system's; empty if there is neither.
    static QString program();

    /// With `computers`, there is a server on each in place of "box", and `ssh` runs by `launcher`.
    explicit SshServer(std::vector<Computer> computers = {}, const QStringList& launcher = {});
    ~SshServer();
    SshServer(const SshServer&) = delete;
    SshServer& operator=(const SshServer&) = delete;

    std::filesystem::path home(const std::string& computer = "box") const {
        return folder_.path() / computer / "home";
    }
    /// Makes the key need a passphrase, or none again.
    void changePassphrase(const QString& from, const QString& to) const;
    /// An executable shell script in the home folder.
    QString writeScript(const std::string& name, const std::string& body) const;

private:
    QString path(const std::string& name) const;
    void start(const Computer& computer, int port);
    void writeServerFiles(const Computer& computer, int port) const;
    void writeClientFiles(const std::vector<Computer>& computers, int port, int shutPort,
                          const QStringList& launcher) const;

    TemporaryFolder folder_;
    std::deque<QProcess> servers_;
    std::optional<ScopedVariables> variables_;
};

}  // namespace layerlane::test
