#include <QTcpServer>
#include <layerlane/layerlane.h>

#include <atomic>
#include <future>

#include "tests/support/testing.h"

namespace layerlane::test {

/// Threads stand in for the processes, which meet on loopback.
class ProcessesTest : public QObject {
    Q_OBJECT

    static int freePort() {
        QTcpServer probe;
        probe.listen(QHostAddress::LocalHost);
        return probe.serverPort();
    }

    /// Runs `work` in four processes, two on each of two computers. Gives what each has thrown.
    static std::vector<std::string> inFour(const std::function<void(const Processes&)>& work) {
        const int port = freePort();
        std::vector<std::future<std::string>> processes;
        processes.reserve(4);
        for (int rank = 0; rank < 4; ++rank) {
            processes.push_back(std::async(std::launch::async, [=] {
                return messageThrownBy<Error>([&] {
                    work(Processes({.rank = rank,
                                    .localRank = rank % 2,
                                    .count = 4,
                                    .port = port,
                                    .patience = std::chrono::seconds(60)}));
                });
            }));
        }
        std::vector<std::string> thrown(4);
        std::ranges::transform(processes, thrown.begin(), &std::future<std::string>::get);
        return thrown;
    }

    const std::vector<std::string> nothingThrown_{4, messageThrownBy<Error>([] {})};

private Q_SLOTS:
    void aProgramAloneIsTheMainProcess() {
        const Processes alone;
        QVERIFY(alone.isMain() && alone.isLocalMain() && alone.count() == 1);
        alone.waitForEveryone();
        int saves = 0;
        alone.save([&] { ++saves; });
        QCOMPARE(saves, 1);
    }

    void theLaunchersVariablesAreRead() {
        const ScopedVariables variables(
            {{"RANK", "3"}, {"LOCAL_RANK", "1"}, {"WORLD_SIZE", "4"}, {"MASTER_PORT", "1234"}});
        const auto options = Processes::Options::fromEnvironment();
        QCOMPARE((std::tuple(options.rank, options.localRank, options.count, options.port)),
                 std::tuple(3, 1, 4, 1234));
        QCOMPARE(options.address, "127.0.0.1");
        const ScopedVariables tooFew(std::map<std::string, std::string>{{"WORLD_SIZE", "3"}});
        VERIFY_THROWS(InputError, "No process has rank 3", Processes());
        const ScopedVariables nonsense(std::map<std::string, std::string>{{"RANK", "first"}});
        VERIFY_THROWS(InputError, "RANK is 'first'", Processes());
    }

    void nobodyPassesTheBarrierBeforeAllHaveCome() {
        std::atomic<int> arrived = 0;
        QCOMPARE(inFour([&](const Processes& own) {
                     QTest::qSleep(1 + 30 * own.rank());
                     ++arrived;
                     own.waitForEveryone();
                     if (arrived != 4) throw Error("It passed early.");
                 }),
                 nothingThrown_);
    }

    void savingIsDoneOnceOrOnceOnEachHost() {
        for (const auto& [saver, ranks] : {std::pair(Processes::Saver::MainProcess, 0b0001),
                                           std::pair(Processes::Saver::OneOnEachHost, 0b0101)}) {
            std::atomic<int> savers = 0;
            QCOMPARE(inFour([&, who = saver, expected = ranks](const Processes& own) {
                         own.save(
                             [&] {
                                 QTest::qSleep(30);
                                 savers |= 1 << own.rank();
                             },
                             who);
                         if (savers != expected) throw Error("It went on before the saving was done.");
                     }),
                     nothingThrown_);
        }
    }

    void aFailedSaveFailsEverywhere() {
        const auto thrown =
            inFour([](const Processes& own) { own.save([] { throw Error("The disk is full."); }); });
        QCOMPARE(thrown[0], "The disk is full.");
        QCOMPARE(std::ranges::count(thrown, "Another process failed to save."), 3);
    }

    void aProcessThatEndsDoesNotLeaveTheOthersWaiting() {
        const auto thrown = inFour([](const Processes& own) {
            if (own.rank() != 2) own.waitForEveryone();
        });
        VERIFY_CONTAINS(thrown[0], "Another process has ended");
    }

    void aPortIsFreeUntilSomethingListens() {
        const int port = freePort();
        QVERIFY(isPortFree(port));
        QTcpServer server;
        QVERIFY(server.listen(QHostAddress::LocalHost, static_cast<quint16>(port)));
        QVERIFY(!isPortFree(port));
        VERIFY_THROWS(InputError, "not a port", isPortFree(70000));
        VERIFY_THROWS(InputError, "not an IP address", isPortFree(port, "attic"));
    }
};

LAYERLANE_SUITE(ProcessesTest)

}  // namespace layerlane::test

#include "processes_test.moc"
