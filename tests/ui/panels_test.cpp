#include <QAbstractItemModelTester>
#include <QSettings>
#include <QTreeWidget>

#include <fstream>

#include "core/base/strings.h"
#include "core/checkpoint/formats/safetensors.h"
#include "tests/ui/window_driver.h"
#include "ui/panels/inspector.h"

namespace layerlane::test {

class PanelsTest : public QObject {
    Q_OBJECT

    static std::string inspected(const WindowDriver& user) {
        return user.find<ui::Inspector>()->toPlainText().toStdString();
    }

    static void followFirstLink(const WindowDriver& user) {
        auto* inspector = user.find<ui::Inspector>();
        inspector->setFocus();
        QTest::keyClick(inspector, Qt::Key_Tab);
        QTest::keyClick(inspector, Qt::Key_Return);
    }

    static QString problems(const WindowDriver& user) {
        QStringList texts;
        for (const auto* label : user.window.findChildren<QLabel*>("problem")) texts << label->text();
        return texts.join('\n');
    }

    static void clickCell(QTreeWidget* table, int row, int x) {
        QTest::mouseClick(table->viewport(), Qt::LeftButton, {},
                          {x, table->visualItemRect(table->topLevelItem(row)).center().y()});
    }

private Q_SLOTS:
    void init() { QSettings().remove("layout"); }

    void theInspectorShowsTensorsShardsAndShapes() {
        WindowDriver user;
        QVERIFY(user.openTiny({}, fixture("models/llama")));
        const Json index = readJsonFile(fixture("models/llama/model.safetensors.index.json"));
        const Json config = readJsonFile(fixture("models/llama/config.json"));
        const std::string width = dumpJson(config["hidden_size"]);
        const std::string inner = dumpJson(config["intermediate_size"]);
        user.clickInTree("model.layers.1.mlp.up_proj");
        VERIFY_CONTAINS(inspected(user), "weight: float32 [" + inner + ", " + width + "]");
        VERIFY_CONTAINS(inspected(user),
                        index["weight_map"]["model.layers.1.mlp.up_proj.weight"].get<std::string>());
        QVERIFY(user.run(2));
        VERIFY_CONTAINS(inspected(user),
                        "prompt float32 [1, 3, " + width + "] → float32 [1, 3, " + inner + "]");
        VERIFY_CONTAINS(inspected(user), "token float32 [1, 1, " + width + "]");
    }

    void theInspectorFindsANotANumberAndGivesStatistics() {
        WindowDriver user;
        const std::filesystem::path model = copyOfModel("smollm2", user.folder.path());
        const std::array<float, 12> values{-2, 0, 0, 0, 0, 1, 1, 2, 2, 6, NAN, HUGE_VALF};
        const int64_t offset =
            readSafetensors(model / "model.safetensors").at("model.layers.5.input_layernorm.weight").offset;
        std::fstream(model / "model.safetensors", std::ios::in | std::ios::out | std::ios::binary)
            .seekp(offset)
            .write(reinterpret_cast<const char*>(values.data()), sizeof(values));

        QVERIFY(user.openTiny({}, model) && user.run(2));
        VERIFY_CONTAINS(user.banner(), "It first comes out of 'model.layers.5.input_layernorm'");
        followFirstLink(user);
        EVENTUALLY(user.document().selection() == user.ids({"model.layers.5.input_layernorm"}));
        QTest::keyClick(user.find<ui::Inspector>(), Qt::Key_Tab);
        followFirstLink(user);
        EVENTUALLY(inspected(user).find("mean") != std::string::npos);
        VERIFY_CONTAINS(inspected(user), concat("min ", formatNumber(-2), ", max ", formatNumber(6),
                                                ", mean ", formatNumber(1), "; 1 NaN, 1 infinite"));
        QVERIFY(user.find<ui::Inspector>()->toHtml().contains("<img src=\"histogram:"));
    }

    void plansAreComparedOverlaidAndSavedTogether() {
        WindowDriver user;
        QVERIFY(user.openTiny() && user.run(3));
        user.press(Qt::CTRL | Qt::Key_D);
        user.clickInTree("model.layers.2");
        user.clickInTree("model.layers.4", Qt::ShiftModifier);
        user.dropSelectionOn("disk");
        QVERIFY(user.run(3));
        auto* latency = user.find<ui::LayerPlot>("latency-plot");
        EVENTUALLY(latency->content().otherPlans.size() == 1 && !latency->content().isPrediction);
        QCOMPARE(latency->graph(0)->name(), "default, measured");

        user.showPanel("Compare");
        auto* plans = user.find<QTreeWidget>("plans");
        auto* moves = user.find<QTreeWidget>("moves");
        const QAbstractItemModelTester plansTester(plans->model());
        const QAbstractItemModelTester movesTester(moves->model());
        EVENTUALLY(plans->topLevelItemCount() == 2 && moves->topLevelItemCount() == 1);
        QVERIFY(plans->topLevelItem(0)->text(4).endsWith(", measured"));
        QCOMPARE(plans->topLevelItem(1)->text(6), ui::bytesText(int64_t{3} * 696 * 4));
        QCOMPARE(moves->topLevelItem(0)->text(0), "layers 2–4");
        QCOMPARE(moves->topLevelItem(0)->text(3), "Disk");

        user.click(user.button("Rename"));
        user.answerDialog("<b>on disk</b>");
        clickCell(plans, 0, 10);
        user.showPanel("Per layer");
        EVENTUALLY(latency->content().otherPlans.empty());
        QVERIFY(user.pick({"Plan", "Plans", "default"}));
        QCOMPARE(user.titlesOn("disk"), QStringList());
        user.press(QKeySequence::Save);
        const Project saved = Project::load(user.folder.path() / "tiny.layerlane");
        QCOMPARE(saved.active().name, "default");
        QCOMPARE(saved.plans.at(1).name, "<b>on disk</b>");
        QVERIFY(saved.plans[0].result["disk_bytes_per_token"] == 0 &&
                saved.plans[1].result["disk_bytes_per_token"] > 0);

        QVERIFY(user.pick({"Plan", "Plans", "Delete"}));
        QCOMPARE(user.titlesOn("disk"), QStringList{"layers 2–4"});
        user.press(QKeySequence::Undo);
        QVERIFY(user.document().measurement() != nullptr && user.document().revision().plans.size() == 2);
    }

    void eachProblemIsMendedByOneClick_data() {
        QTest::addColumn<QString>("settings");
        QTest::addColumn<QString>("placements");
        QTest::addColumn<QString>("words");
        QTest::addColumn<QString>("fix");
        QTest::newRow("over budget") << "{'budgets': {'cpu': '2GiB'}}" << "{'': {'lane': 'cpu'}}"
                                     << "over its budget" << "Auto-place";
        QTest::newRow("idle GPU") << "{'simulated_gpus': ['8GiB']}" << "{'': {'lane': 'cpu'}}"
                                  << "GPU 0 is idle" << "Use GPU 0";
        QTest::newRow("missing GPU") << "{}" << "{'': {'lane': '0'}}" << "needs GPU 0" << "Move to the CPU";
        QTest::newRow("disk") << "{}" << "{'': {'lane': 'disk'}}" << "The disk sets the pace" << "Auto-place";
        QTest::newRow("tie") << "{'simulated_gpus': ['8GiB']}"
                             << "{'': {'lane': '0'}, 'lm_head': {'lane': 'cpu'}}" << "held twice"
                             << "Keep together on GPU 0";
    }

    void eachProblemIsMendedByOneClick() {
        QFETCH(QString, settings);
        QFETCH(QString, placements);
        QFETCH(const QString, words);
        QFETCH(const QString, fix);
        WindowDriver user;
        // 2.3 GiB, which is only planned.
        writeTextFile(user.folder.path() / "config.json", dumpJson({{"model_type", "llama"},
                                                                    {"vocab_size", 1000},
                                                                    {"hidden_size", 2048},
                                                                    {"intermediate_size", 8192},
                                                                    {"num_hidden_layers", 9},
                                                                    {"num_attention_heads", 16},
                                                                    {"tie_word_embeddings", true}}));
        const Json machine = parseJson(settings.replace('\'', '"').toStdString(), "");
        const Json plan = parseJson(placements.replace('\'', '"').toStdString(), "");
        QVERIFY(user.openTiny(
            [&](Project& project) {
                project.machine = MachineSettings::fromJson(JsonView(machine, ""));
                project.machine.budgets.try_emplace(Lane::cpu(), 8 * gibibyte);
                project.active().plan = planFromJson(JsonView(plan, ""));
            },
            user.folder.path()));
        EVENTUALLY(problems(user).contains(words));
        auto* panel = user.find<QDockWidget>("problems")->widget();
        QCOMPARE(panel->findChild<QPushButton*>()->text(), fix);
        user.click(panel->findChild<QPushButton*>());
        QCOMPARE(user.undoText(), "Undo " + fix);
        EVENTUALLY(!problems(user).contains(words));
        QVERIFY(user.document().fit().fits());
    }
};

LAYERLANE_SUITE(PanelsTest)

}  // namespace layerlane::test

#include "panels_test.moc"
