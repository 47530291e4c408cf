#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include <deque>
#include <fstream>
#include <sstream>
#include <thread>

#include "tests/engine/hosts/hosts_suite.h"

namespace layerlane::test {

/// From inside one of the test's own namespaces, calls whatever listens there but sshd, again and again. A
/// call says nothing, or nonsense, or the number with which Gloo's own members introduce themselves.
class Stray {
public:
    explicit Stray(qint64 holder)
        : thread_([this, holder](const std::stop_token& stop) { prowl(holder, stop); }) {}

    struct Findings {
        std::set<std::string> addresses;
        int64_t calls = 0;
        int64_t bytesHeard = 0;
    };
    Findings finish() {
        thread_ = {};
        return findings_;
    }

private:
    static std::vector<sockaddr_in> listeners() {
        std::vector<sockaddr_in> found;
        std::ifstream table("/proc/thread-self/net/tcp");
        for (std::string line; std::getline(table, line);) {
            std::string number;
            std::string local;
            std::string remote;
            std::string state;
            std::istringstream(line) >> number >> local >> remote >> state;
            if (state != "0A") continue;
            const auto port = static_cast<uint16_t>(std::stoul(local.substr(9), nullptr, 16));
            if (port != SshServer::sshPortOfComputers)
                found.push_back(
                    {AF_INET, htons(port), {static_cast<in_addr_t>(std::stoul(local, nullptr, 16))}});
        }
        return found;
    }

    void call(const sockaddr_in& listener) {
        std::array<char, INET_ADDRSTRLEN> text{};
        findings_.addresses.insert(::inet_ntop(AF_INET, &listener.sin_addr, text.data(), text.size()));
        pollfd socket{::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), POLLOUT, 0};
        std::ignore = ::connect(socket.fd, reinterpret_cast<const sockaddr*>(&listener), sizeof(listener));
        ::poll(&socket, 1, 0);
        const int64_t kind = findings_.calls++ % 5;
        const std::string words =
            kind == 4 ? std::string(64, 'a') : std::string(reinterpret_cast<const char*>(&kind), 8);
        if (kind != 3) ::send(socket.fd, words.data(), words.size(), MSG_NOSIGNAL);
        open_.push_back(socket.fd);
    }

    void hangUpUntil(size_t left) {
        for (std::array<char, 256> heard{}; open_.size() > left; open_.pop_front()) {
            findings_.bytesHeard +=
                std::max<ssize_t>(::recv(open_.front(), heard.data(), heard.size(), 0), 0);
            ::close(open_.front());
        }
    }

    void prowl(qint64 holder, const std::stop_token& stop) {
        const int network = ::open(concat("/proc/", holder, "/ns/net").c_str(), O_RDONLY | O_CLOEXEC);
        const bool isInside = ::setns(network, CLONE_NEWNET) == 0;
        ::close(network);
        while (isInside && !stop.stop_requested()) {
            for (const sockaddr_in& listener : listeners()) {
                for (int times = 0; times < 5; ++times) call(listener);
            }
            hangUpUntil(200);
            std::this_thread::sleep_for(std::chrono::microseconds(200));
        }
        hangUpUntil(0);
    }

    Findings findings_;
    std::deque<int> open_;
    std::jthread thread_;
};

class StraysTest : public HostsSuite {
    Q_OBJECT

private Q_SLOTS:
    void theyCannotJoinReadOrEndARun_data() {
        QTest::addColumn<bool>("isDirect");
        QTest::newRow("through SSH") << false;
        QTest::newRow("direct") << true;
    }
    void theyCannotJoinReadOrEndARun() {
        QFETCH(const bool, isDirect);
        const TemporaryFolder folder;
        const std::filesystem::path map = folder.path() / "map.json";
        writeTextFile(map, R"({"": "cpu", "model.layers.3": "attic/cpu", "model.layers.7": "barn/cpu"})");
        const QStringList run{"run",
                              QString::fromStdString(utf8(fixture("models/smollm2"))),
                              "--input-ids",
                              "1,2,3",
                              "--max-new-tokens",
                              "50",
                              "--threads",
                              "1",
                              "--json"};
        const Json alone = CommandLine(run).finish().json();
        QStringList spread = computers_->launcherOf("") << CommandLine::usualProgram() << run;
        spread << "--device-map" << QString::fromStdString(utf8(map)) << "--host" << "attic" << "--host"
               << "barn"
               << "--host-program" << CommandLine::usualProgram();
        if (isDirect) spread << "--direct-links";

        std::deque<Stray> strays;
        for (const char* computer : {"", "attic"}) strays.emplace_back(computers_->holderOf(computer));
        for (int round = 0; round < 3; ++round) {
            const auto outcome = CommandLine(spread.mid(1), spread.front()).finish();
            QVERIFY2(outcome.status == 0, outcome.errors.c_str());
            COMPARE_JSON(outcome.json()["token_ids"], alone["token_ids"]);
            QCOMPARE(outcome.errors.find("not encrypted") != std::string::npos, isDirect);
        }
        for (Stray& stray : strays) {
            const Stray::Findings findings = stray.finish();
            QVERIFY(findings.calls > 100);
            QCOMPARE(findings.bytesHeard, 0);
            for (const std::string& address : findings.addresses)
                QVERIFY2(address.starts_with("127.") || (isDirect && address == "10.76.0.2"),
                         address.c_str());
        }
    }
};

LAYERLANE_SUITE(StraysTest)

}  // namespace layerlane::test

#include "strays_test.moc"
