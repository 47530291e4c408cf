#pragma once

#include <sys/types.h>

#include "tests/support/ssh_server.h"

namespace layerlane::test {

/// The computers "attic" and "barn", each a network namespace with its own sshd and home. They are wired to a
/// third namespace, where `ssh` runs while this exists. None has a way out, and all end with the test.
class Computers {
public:
    static inline const std::vector<std::string> names{"attic", "barn"};

    /// Empty if they can be made. That takes root, as it does in CI.
    static std::string whyNot();

    Computers();

    std::filesystem::path home(const std::string& name) const { return server_->home(name); }
    /// A folder whose contents the two cannot see.
    const std::filesystem::path& privateFolder() const { return private_.path(); }
    /// A process in that computer's namespaces, or with "" in those where `ssh` runs.
    qint64 holderOf(const std::string& name) const { return holders_.at(name).processId(); }
    /// The command that runs its arguments there.
    QStringList launcherOf(const std::string& name) const;

    /// Its `layerlane-cli lend` processes: the one that watches, and then the engine.
    std::vector<pid_t> enginesOn(const std::string& name) const;
    /// Pulls its cable, or puts it back.
    void setWired(const std::string& name, bool isWired) const;
    /// What has gone down its cable so far.
    int64_t bytesSentTo(const std::string& name) const;

private:
    void runOn(const std::string& name, const QString& command) const;

    TemporaryFolder private_;
    std::map<std::string, QProcess> holders_;
    std::unique_ptr<SshServer> server_;
};

}  // namespace layerlane::test

#define SKIP_WITHOUT_COMPUTERS()                                                                            \
    do {                                                                                                    \
        if (const std::string why = layerlane::test::Computers::whyNot(); !why.empty()) QSKIP(why.c_str()); \
    } while (false)
