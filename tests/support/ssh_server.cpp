#include "tests/support/ssh_server.h"

#include <QFileInfo>
#include <QStandardPaths>
#include <QTcpServer>

#include "core/base/platform/file.h"
#include "core/base/strings.h"

namespace layerlane::test {
namespace {

void runKeygen(const QStringList& arguments) {
    QProcess keygen;
    keygen.start("ssh-keygen", arguments);
    if (!keygen.waitForFinished() || keygen.exitCode() != 0)
        throw Error("ssh-keygen failed: " + keygen.readAllStandardError().toStdString());
}

}  // namespace

QString SshServer::program() {
    const QString sshd = qEnvironmentVariable("LAYERLANE_SSHD", "/usr/sbin/sshd");
    return QFileInfo(sshd).isExecutable() ? sshd : QString();
}

SshServer::SshServer(std::vector<Computer> computers, const QStringList& launcher) {
    if (computers.empty()) computers = {{"box", "127.0.0.1"}};
    createFolder(home());
    for (const char* key : {"host_key", "user_key"})
        runKeygen({"-q", "-t", "ed25519", "-N", "", "-f", path(key)});
    std::array<QTcpServer, 2> freePorts;
    for (QTcpServer& port : freePorts) port.listen(QHostAddress::LocalHost);
    const int port = launcher.isEmpty() ? freePorts[0].serverPort() : sshPortOfComputers;
    writeClientFiles(computers, port, freePorts[1].serverPort(), launcher);
    for (QTcpServer& each : freePorts) each.close();
    for (const Computer& computer : computers) start(computer, port);
    variables_.emplace(std::map<std::string, std::string>{
        {"PATH", concat(utf8(home() / "client"), ":", qgetenv("PATH").toStdString())}});
}

void SshServer::start(const Computer& computer, int port) {
    writeServerFiles(computer, port);
    QProcess& server = servers_.emplace_back();
    QStringList words = computer.launcher;
    words << "env" << "-i" << "LD_PRELOAD=libnss_wrapper.so"
          << "NSS_WRAPPER_PASSWD=" + path(computer.name + "/passwd") << "NSS_WRAPPER_GROUP=" + path("group")
          << program() << "-D" << "-e" << "-f" << path(computer.name + "/sshd_config");
    server.setReadChannel(QProcess::StandardError);
    server.start(words.front(), words.mid(1));
    QByteArray said;
    while (!said.contains("Server listening")) {
        if (!server.waitForReadyRead()) throw Error("sshd did not start: " + said.toStdString());
        said += server.readAll();
    }
}

SshServer::~SshServer() {
    for (QProcess& server : servers_) {
        server.terminate();
        server.waitForFinished();
    }
}

QString SshServer::path(const std::string& name) const {
    return QString::fromStdString(utf8(folder_.path() / name));
}

void SshServer::writeServerFiles(const Computer& computer, int port) const {
    createFolder(home(computer.name));
    const QFileInfo own(path(computer.name));
    const std::string folder = utf8(folder_.path());
    writeTextFile(folder_.path() / computer.name / "passwd",
                  concat("tester:*:", own.ownerId(), ":", own.groupId(), "::", utf8(home(computer.name)),
                         ":/bin/sh\n", "sshd:*:65534:65534::/:/bin/false\n"));
    writeTextFile(folder_.path() / "group", concat("tester:*:", own.groupId(), ":\n"));
    std::string config = concat("ListenAddress ", computer.address, ":", port, "\nHostKey ", folder,
                                "/host_key\nAuthorizedKeysFile ", folder,
                                "/user_key.pub\nPidFile none\nStrictModes no\nPasswordAuthentication "
                                "no\nKbdInteractiveAuthentication no\n",
                                "SetEnv CUDA_VISIBLE_DEVICES=-1 HF_HUB_OFFLINE=1\n");
    // From OpenSSH 9.8 on the server is several programs, which an unpacked one must be shown.
    for (const auto& [option, name] :
         {std::pair("SshdSessionPath", "sshd-session"), std::pair("SshdAuthPath", "sshd-auth")}) {
        const QFileInfo part(QFileInfo(program()).path() + "/../lib/openssh/" + name);
        if (part.exists()) config += concat(option, " ", part.canonicalFilePath().toStdString(), "\n");
    }
    writeTextFile(folder_.path() / computer.name / "sshd_config", config);
}

void SshServer::writeClientFiles(const std::vector<Computer>& computers, int port, int shutPort,
                                 const QStringList& launcher) const {
    const std::string folder = utf8(folder_.path());
    writeTextFile(folder_.path() / "known_hosts", "box " + readTextFile(folder_.path() / "host_key.pub"));
    std::string addresses;
    for (const Computer& computer : computers)
        addresses += concat("Host ", computer.name, "\nHostName ", computer.address, "\n");
    writeTextFile(
        folder_.path() / "ssh_config",
        concat(addresses, "Host shut\nPort ", shutPort, "\nHost *\nHostName 127.0.0.1\nPort ", port,
               "\nUser tester\nHostKeyAlias box\nIdentityAgent none\nIdentitiesOnly yes\nIdentityFile ",
               folder, "/user_key\nUserKnownHostsFile ", folder, "/known_hosts\n"));
    createFolder(home() / "client");
    writeScript("client/ssh", concat("exec ", launcher.join(' ').toStdString(), " '",
                                     QStandardPaths::findExecutable("ssh").toStdString(), "' -F '", folder,
                                     "/ssh_config' \"$@\""));
}

void SshServer::changePassphrase(const QString& from, const QString& to) const {
    runKeygen({"-q", "-p", "-a", "1", "-P", from, "-N", to, "-f", path("user_key")});
}

QString SshServer::writeScript(const std::string& name, const std::string& body) const {
    writeTextFile(home() / name, "#!/bin/sh\n" + body + "\n");
    std::filesystem::permissions(home() / name, std::filesystem::perms::owner_all);
    return path("box/home/" + name);
}

}  // namespace layerlane::test
