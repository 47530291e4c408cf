#include "tests/support/computers.h"

#include <QDir>
#include <QFile>

#include "core/base/platform/file.h"
#include "core/base/strings.h"

namespace layerlane::test {
namespace {

QByteArray contentsOfProcFile(const QString& path) {
    QFile file(path);
    return file.open(QIODevice::ReadOnly) ? file.readAll() : QByteArray();
}

std::filesystem::path networkOfProcess(const QString& process) {
    std::error_code gone;
    return std::filesystem::read_symlink(QString("/proc/%1/ns/net").arg(process).toStdString(), gone);
}

}  // namespace

std::string Computers::whyNot() {
    if (SshServer::program().isEmpty()) return "There is no sshd to connect to.";
    QProcess trial;
    trial.start("unshare",
                {"--net", "--mount", "ip", "link", "add", "one", "type", "veth", "peer", "name", "two"});
    return trial.waitForFinished() && trial.exitCode() == 0
               ? ""
               : "Network namespaces cannot be made here. That takes root, and iproute2.";
}

Computers::Computers() {
    // A holder ends when its input does, so nothing is left behind even by a crash.
    for (const std::string& name : {std::string(), names[0], names[1]}) {
        QProcess& holder = holders_[name];
        holder.start("unshare", {"--net", "--mount", "sh", "-c", "echo; exec cat"});
        if (!holder.waitForReadyRead()) throw Error("A network namespace could not be made.");
        runOn(name, "ip link set lo up");
    }
    std::vector<SshServer::Computer> computers;
    for (const std::string& name : names) {
        const QString cable = QString::fromStdString(name);
        const QString network = QString("10.76.%1.").arg(computers.size());
        runOn("",
              QString("ip link add %1 type veth peer name cable netns %2").arg(cable).arg(holderOf(name)));
        runOn("", QString("ip address add %1%2/24 dev %3").arg(network).arg(1).arg(cable));
        runOn(name, QString("ip address add %1%2/24 dev cable").arg(network).arg(2));
        runOn(name, "ip link set cable up");
        setWired(name, true);
        runOn(name, QString("mount -t tmpfs none \"%1\"").arg(QString::fromStdString(utf8(privateFolder()))));
        computers.push_back({name, network.toStdString() + "2", launcherOf(name)});
    }
    server_ = std::make_unique<SshServer>(std::move(computers), launcherOf(""));
}

QStringList Computers::launcherOf(const std::string& name) const {
    QStringList words{"nsenter", "--target", QString::number(holderOf(name)), "--net"};
    return name.empty() ? words : words << "--mount";
}

void Computers::runOn(const std::string& name, const QString& command) const {
    QProcess process;
    const QStringList words = launcherOf(name) + QProcess::splitCommand(command);
    process.start(words.front(), words.mid(1));
    if (!process.waitForFinished() || process.exitCode() != 0)
        throw Error(concat(command.toStdString(), " failed: ", process.readAllStandardError().toStdString()));
}

std::vector<pid_t> Computers::enginesOn(const std::string& name) const {
    const std::filesystem::path network = networkOfProcess(QString::number(holderOf(name)));
    std::map<bool, std::vector<pid_t>> byThreads;
    for (const QString& process : QDir("/proc").entryList({"[0-9]*"}, QDir::Dirs)) {
        const QList<QByteArray> words = contentsOfProcFile("/proc/" + process + "/cmdline").split('\0');
        if (words.value(1) == "lend" && networkOfProcess(process) == network)
            byThreads[QDir("/proc/" + process + "/task").count() > 3].push_back(process.toInt());
    }
    byThreads[false].insert(byThreads[false].end(), byThreads[true].begin(), byThreads[true].end());
    return byThreads[false];
}

void Computers::setWired(const std::string& name, bool isWired) const {
    runOn("", QString("ip link set %1 %2").arg(QString::fromStdString(name), isWired ? "up" : "down"));
}

int64_t Computers::bytesSentTo(const std::string& name) const {
    for (const QByteArray& line :
         contentsOfProcFile(QString("/proc/%1/net/dev").arg(holderOf(name))).split('\n')) {
        const QList<QByteArray> cells = line.simplified().split(' ');
        if (cells.front() == "cable:") return cells.at(1).toLongLong();
    }
    throw Error("The computer has no cable.");
}

}  // namespace layerlane::test
