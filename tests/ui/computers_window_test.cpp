#include <QCheckBox>
#include <QComboBox>

#include <csignal>

#include "core/plan/machine/machine_description.h"
#include "tests/support/computers.h"
#include "tests/ui/talker.h"
#include "ui/state/known_hosts.h"

namespace layerlane::test {

class ComputersWindowTest : public QObject {
    Q_OBJECT

    std::unique_ptr<Computers> computers_;

    static Host attic() { return Host::named("attic").value_or(Host()); }
    static std::string engineProgram() { return ui::EngineCommand::standard().program.toStdString(); }

    static bool addComputer(WindowDriver& user, const QString& host) {
        if (!user.pick({"Plan", "Machine", "Add a computer"})) return false;
        QWidget* dialog = QApplication::activeModalWidget();
        user.type(dialog->findChild<QComboBox*>("host")->lineEdit(), host);
        user.type(dialog->findChild<QLineEdit*>("program"), ui::toQt(engineProgram()));
        QTest::keyClick(dialog, Qt::Key_Return);
        return user.waitUntilIdle();
    }

    static void withBlockOnAttic(Project& project) {
        project.machine.hosts = {{attic()}};
        project.active().plan.set("model.layers.1", Placement::cpu().onHost(attic()));
    }

private Q_SLOTS:
    void initTestCase() {
        SKIP_WITHOUT_COMPUTERS();
        computers_ = std::make_unique<Computers>();
    }
    void cleanup() {
        QSettings().remove("hosts");
        QTRY_VERIFY(computers_->enginesOn("attic").empty());
    }
    void cleanupTestCase() { computers_.reset(); }

    void itsLanesTakeBlocksAndThePlotsShowThem() {
        WindowDriver user;
        QVERIFY(user.openTiny() && addComputer(user, "attic"));
        QCOMPARE(user.banner(), "");
        VERIFY_CONTAINS(user.label("computer-attic").toStdString(), "through SSH");
        user.clickInTree("model.layers.2");
        user.dropSelectionOn("attic/cpu");
        QCOMPARE(user.undoText(), "Undo Move layers.2 to attic CPU");
        user.clickInTree("lm_head");
        user.dragSelectionOver("attic/disk");
        VERIFY_CONTAINS(user.lane("attic/disk")->findChild<QLabel*>("preview") != nullptr
                            ? user.lane("attic/disk")->findChild<QLabel*>("preview")->text().toStdString()
                            : user.label("preview").toStdString(),
                        "whole blocks only");
        user.dragAway();

        QVERIFY(user.run(4));
        EVENTUALLY(user.barsWith("latency-plot", "Compute on attic CPU") == QList<int>{3});
        QCOMPARE(user.barsWith("latency-plot", "Network"), QList<int>{3});
        VERIFY_CONTAINS(user.label("measured").toStdString(), "on the network");

        QVERIFY(user.pick({"Plan", "Machine", "Remove a computer", "attic"}) && user.waitUntilIdle());
        QVERIFY(!user.document().layout().usesOtherHosts());
        QTRY_VERIFY(computers_->enginesOn("attic").empty());
        user.document().history().undo();
        QVERIFY(user.document().layout().usesOtherHosts() && user.run(2));
    }

    void oneThatDoesNotAnswerIsNotAdded() {
        WindowDriver user;
        QVERIFY(user.openTiny() && addComputer(user, "shut"));
        VERIFY_CONTAINS(user.banner(), "could not connect to shut");
        QVERIFY(user.document().revision().machine.hosts.empty());
    }

    void aDirectLinkSaysThatItIsNotEncrypted() {
        WindowDriver user;
        QVERIFY(user.openTiny() && user.pick({"Plan", "Machine", "Add a computer"}));
        QWidget* dialog = QApplication::activeModalWidget();
        auto* direct = dialog->findChild<QCheckBox*>("direct");
        QVERIFY(!direct->isChecked());
        direct->click();
        VERIFY_CONTAINS(dialog->findChild<QLabel*>("status")->text().toStdString(), "not encrypted");
        dialog->close();
    }

    void aComputerThatAModelCannotUseSaysWhy() {
        WindowDriver user;
        const auto onPaper = [](Project& project) {
            project.machine.described = MachineDescription::fromArgument("2 computers with 32 GB, 10 GbE");
        };
        QVERIFY(user.openTiny(onPaper, fixture("models/gemma4_small")));
        const Host other = user.document().machine().links.begin()->first;
        VERIFY_CONTAINS(user.label("computer-" + ui::toQt(other.name())).toStdString(),
                        "must be on one computer");
    }

    void aProjectWaitsUntilItsComputerIsEntered() {
        WindowDriver user;
        QVERIFY(user.openTiny(&withBlockOnAttic));
        VERIFY_CONTAINS(user.banner(), "which you have not entered");
        user.run(2);
        VERIFY_CONTAINS(user.banner(), "which you have not entered");
        QVERIFY(computers_->enginesOn("attic").empty() && user.document().layout().usesOtherHosts());
        QVERIFY(addComputer(user, "attic") && user.run(2));
        QCOMPARE(user.banner(), "");
    }

    void aComputerThatWakesLateShowsItsLanesAfterARun() {
        WindowDriver user;
        const TemporaryFolder folder;
        const std::filesystem::path program = folder.path() / "engine";
        ui::rememberAccess(attic(), {utf8(program)});
        QVERIFY(user.openTiny(&withBlockOnAttic));
        QVERIFY(user.document().computer().links.empty());
        std::filesystem::create_symlink(engineProgram(), program);
        QVERIFY(user.run(2) && user.waitUntilIdle());
        QVERIFY(user.document().computer().links.contains(attic()));
    }

    void aConversationOutlivesAComputerThatDies() {
        Talker user;
        ui::rememberAccess(attic(), {engineProgram()});
        QVERIFY(user.openTalking(&withBlockOnAttic) && user.say("hello"));
        const Plan plan = user.document().plan();
        const pid_t engine = computers_->enginesOn("attic").at(1);
        ::kill(engine, SIGSTOP);
        user.send("again");
        QTest::qWait(500);
        ::kill(engine, SIGKILL);
        QVERIFY(user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "The engine on attic was killed");
        QVERIFY(user.document().plan() == plan && user.turns().at(0).answer.size() == 8);
        QVERIFY(user.say("once more"));
        QCOMPARE(user.turns().back().answer.size(), 8);
    }
};

LAYERLANE_SUITE(ComputersWindowTest)

}  // namespace layerlane::test

#include "computers_window_test.moc"
