#include <QComboBox>
#include <QDialogButtonBox>
#include <QTreeWidget>

#include <csignal>

#include "tests/support/ssh_server.h"
#include "tests/ui/talker.h"
#include "ui/dialogs/ssh_dialogs.h"
#include "ui/state/known_hosts.h"
#include "ui/state/recent_items.h"

namespace layerlane::test {

class RemoteTest : public QObject {
    Q_OBJECT

    /// Shell code, were anything to read it so.
    static constexpr const char* awkwardName = "it's; $(touch pwned) `touch pwned` \\ !";

    std::unique_ptr<SshServer> server_;
    QString engine_;
    std::filesystem::path model_;

    static bool fillInHost(WindowDriver& user, const QString& host, const QString& program) {
        QWidget* dialog = QApplication::activeModalWidget();
        if (dialog == nullptr) return false;
        user.type(dialog->findChild<QComboBox*>("host")->lineEdit(), host);
        user.type(dialog->findChild<QLineEdit*>("program"), program);
        QTest::keyClick(dialog, Qt::Key_Return);
        return user.waitUntilIdle();
    }

    static bool connectTo(WindowDriver& user, const QString& host, const QString& program) {
        return user.pick({"Plan", "Machine", "Connect over SSH"}) && fillInHost(user, host, program);
    }

    /// Clicks that entry of the browser that opens next, and chooses it.
    static void chooseWhenListed(WindowDriver& user, const QString& name) {
        const QWidget* dialog = QApplication::activeModalWidget();
        auto* entries = dialog != nullptr ? dialog->findChild<QTreeWidget*>() : nullptr;
        const auto found =
            entries != nullptr ? entries->findItems(name, Qt::MatchExactly) : QList<QTreeWidgetItem*>();
        if (found.isEmpty()) {
            QTimer::singleShot(10, &user.window, [&user, name] { chooseWhenListed(user, name); });
            return;
        }
        QTest::mouseClick(entries->viewport(), Qt::LeftButton, {},
                          entries->visualItemRect(found.front()).center());
        user.click(user.button("Choose"));
    }

    pid_t remoteProcess() const { return std::stoi(readTextFile(server_->home() / "engine.pid")); }

    bool openOnBox(WindowDriver& user) const {
        ui::rememberHost({"box", engine_.toStdString()});
        return user.openTiny([](Project& project) { project.host = "box"; }, model_);
    }

private Q_SLOTS:
    void initTestCase() {
        if (SshServer::program().isEmpty()) QSKIP("There is no sshd to connect to.");
        server_ = std::make_unique<SshServer>();
        engine_ = server_->writeScript(std::string("engine ") + awkwardName,
                                       "echo Welcome to the box; echo $$ >engine.pid; exec '" +
                                           ui::EngineCommand::standard().program.toStdString() + "' \"$@\"");
        model_ = server_->home() / awkwardName;
        std::filesystem::rename(copyOfModel("smollm2", server_->home()), model_);
    }
    void cleanup() { QSettings().remove("hosts"); }
    void cleanupTestCase() { server_.reset(); }

    void aModelIsBrowsedForOpenedAndRunThere() {
        WindowDriver user;
        user.click(user.button("Connect over SSH"));
        QVERIFY(fillInHost(user, "box", "~/" + QFileInfo(engine_).fileName()));
        QCOMPARE(user.banner(), "");
        QCOMPARE(user.label("runs-on"), "Models run on box.");

        chooseWhenListed(user, awkwardName);
        user.click(user.button("Open a model folder"));
        QVERIFY(user.waitUntilIdle() && user.button("Machine: box") != nullptr);
        QCOMPARE(ui::recentItems().front(), "ssh://box" + pathOf(model_));
        user.clickInTree("model.layers.0");
        user.dropSelectionOn("disk");
        Workload workload = user.document().workload();
        workload.inputIds = {1, 2, 3};
        user.document().setWorkload(workload);
        QVERIFY(user.startEndlessRun());
        EVENTUALLY(user.barsWith("latency-plot", "Disk wait") == QList<int>{1});
        QCOMPARE(::kill(remoteProcess(), 0), 0);
        QVERIFY(!isFile(server_->home() / "pwned"));
    }

    void anEndpointThereComesWithTheCommandThatReachesIt() {
        Talker user;
        ui::rememberHost({"box", engine_.toStdString()});
        QSettings().setValue("endpoint/port", 0);
        QVERIFY(user.openTalking([](Project& project) { project.host = "box"; }) && user.say("hello"));
        QCOMPARE(user.turns().at(0).answer.size(), 8);
        user.click(user.button("Serve"));
        const auto* tunnel = user.find<QLineEdit>("endpoint-tunnel");
        EVENTUALLY(tunnel->isVisible());
        const int port = QUrl(user.find<QLineEdit>("endpoint-address")->text()).port();
        QCOMPARE(tunnel->text(), QString("ssh -N -L %1:127.0.0.1:%1 box").arg(port));
    }

    void aLostConnectionCostsOnlyTheRun() {
        WindowDriver user;
        QVERIFY(openOnBox(user));
        user.clickInTree("lm_head");
        user.dropSelectionOn("disk");
        QVERIFY(user.startEndlessRun());
        const pid_t first = remoteProcess();
        ::kill(static_cast<pid_t>(user.engineProcess()), SIGKILL);
        QVERIFY(user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "The connection to box was lost");
        QCOMPARE(user.titlesOn("disk"), QStringList{"lm_head"});
        EVENTUALLY(hasEnded(first));

        QVERIFY(user.startEndlessRun() && user.banner().empty());
        QVERIFY(remoteProcess() != first);
    }

    void aPlanMovesThereAndBack() {
        WindowDriver user;
        QVERIFY(user.openTiny([](Project& project) {
            project.machine.simulatedGpus = {gibibyte};
            project.active().plan = {{"", Placement::gpu(0)}, {"lm_head", Placement::disk()}};
        }));
        QVERIFY(connectTo(user, "box", engine_));
        QCOMPARE(user.window.workbench().host(), "box");
        QCOMPARE(user.titlesOn("disk"), QStringList{"lm_head"});
        // The box has no such card, which is a problem to mend and no reason to lose the plan.
        QVERIFY(user.document().plan().find("")->lane.isGpu() && user.document().machine().gpuCount() == 0);
        user.press(QKeySequence::Save);
        QCOMPARE(Project::load(user.folder.path() / "tiny.layerlane").host, "box");

        const pid_t engine = remoteProcess();
        QVERIFY(user.pick({"Plan", "Machine", "Disconnect"}) && user.waitUntilIdle());
        QVERIFY(user.button("Machine: this computer") != nullptr && user.window.isWindowModified());
        QCOMPARE(user.titlesOn("disk"), QStringList{"lm_head"});
        EVENTUALLY(hasEnded(engine));
    }

    void aModelThatIsElsewhereThereIsLocated() {
        WindowDriver user;
        const std::filesystem::path copy = copyOfModel("smollm2", user.folder.path());
        QVERIFY(user.openTiny(
            [](Project& project) { project.active().plan.set("lm_head", Placement::disk()); }, copy));
        std::filesystem::remove_all(copy);
        QVERIFY(connectTo(user, "box", engine_));
        VERIFY_CONTAINS(user.banner(), "On box: ");
        QCOMPARE(user.window.workbench().host(), "");

        chooseWhenListed(user, awkwardName);
        user.click(user.button("Locate the model"));
        EVENTUALLY(user.window.workbench().host() == "box");
        QCOMPARE(user.titlesOn("disk"), QStringList{"lm_head"});
        QVERIFY(user.run(2) && user.banner().empty());
    }

    void aConnectionThatFailsSaysWhyAndChangesNothing() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        const ui::Document* before = &user.document();
        const std::string greeting =
            protocol::encode(protocol::Event{0, protocol::Hello{user.document().computer(), "7.0.0"}});
        writeTextFile(server_->home() / "greeting", greeting);
        const std::vector<std::tuple<QString, QString, std::string>> cases{
            {"shut", engine_, "Connection refused"},
            {"box", "absent-cli", "'absent-cli' could not be started on box"},
            {"box", "true", "without answering as Layerlane's engine"},
            {"box", server_->writeScript("newer", "cat greeting; cat >/dev/null"),
             "The engine on box is from Layerlane 7.0.0, and this window from " LAYERLANE_VERSION}};
        for (const auto& [host, program, cause] : cases) {
            QVERIFY(connectTo(user, host, program));
            VERIFY_CONTAINS(user.banner(), cause);
            QVERIFY(&user.document() == before && user.button("Machine: this computer") != nullptr);
        }
        user.click(user.button("Connect…"));
        EVENTUALLY(QApplication::activeModalWidget() != nullptr);
        QVERIFY(fillInHost(user, "box", engine_) && user.run(2) && user.banner().empty());
        QCOMPARE(user.window.workbench().host(), "box");
    }

    void aProjectFromSomeoneElseConnectsNowhereUnasked() {
        std::filesystem::remove(server_->home() / "engine.pid");
        WindowDriver user;
        QVERIFY(!user.openTiny([](Project& project) { project.host = "box"; }));
        VERIFY_CONTAINS(user.banner(), "'box', which you have not connected to before");
        user.click(user.button("Use this computer"));
        EVENTUALLY(user.window.workbench().document() != nullptr);
        QVERIFY(user.run(2) && !isFile(server_->home() / "engine.pid"));

        QVERIFY(connectTo(user, "-oProxyCommand=true", engine_));
        VERIFY_CONTAINS(user.label("status").toStdString(), "is not a host");
        QVERIFY(ui::knownHosts().empty());
    }

    void aPassphraseIsAskedForAndNotKept() {
        server_->changePassphrase("", "open sesame");
        const ScopedVariables own(
            {{"SSH_ASKPASS", server_->writeScript("ask", "echo open sesame").toStdString()}});
        WindowDriver user;
        const bool isOpen = openOnBox(user);
        server_->changePassphrase("open sesame", "");
        QVERIFY2(isOpen, user.banner().c_str());

        user.answerDialog("<b>secret</b>");
        QCOMPARE(ui::answerSshPrompt("tester@box's password:", {}).value_or(""), "<b>secret</b>");
        // Enter alone must not trust a key.
        QTimer::singleShot(
            0, [] { QTest::keyClick(QApplication::activeModalWidget()->focusWidget(), Qt::Key_Return); });
        QVERIFY(!ui::answerSshPrompt("Continue connecting (yes/no/[fingerprint])?", {}));
    }

private:
    /// Without an init that reaps it, an orphan stays as a zombie.
    static bool hasEnded(pid_t process) {
        QFile status(QString("/proc/%1/status").arg(process));
        return !status.open(QFile::ReadOnly) || status.readAll().contains("zombie");
    }
};

LAYERLANE_SUITE(RemoteTest)

}  // namespace layerlane::test

#include "remote_test.moc"
