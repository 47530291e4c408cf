#include <QAbstractItemModelTester>

#include "tests/ui/window_driver.h"

namespace layerlane::test {

class LanesTest : public QObject {
    Q_OBJECT

    static void clickCard(ui::CardList* cards, int row, QRect ui::CardGeometry::* part) {
        cards->setFocus();
        QTest::mouseClick(cards->viewport(), Qt::LeftButton, {}, (cards->geometryOf(row).*part).center());
    }

private Q_SLOTS:
    void cardsMoveBetweenLanesAndEachMoveIsOneUndoStep() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        ui::CardList* cards = user.cardsOn("cpu");
        const QAbstractItemModelTester tester(cards->model());
        QCOMPARE(user.titlesOn("cpu"), (QStringList{"layers 0–11", "embed_tokens", "lm_head", "norm"}));
        QCOMPARE_GT(cards->geometryOf(0).frame.height(), cards->geometryOf(1).frame.height());
        QCOMPARE_GT(cards->geometryOf(1).frame.height(), cards->geometryOf(3).frame.height());
        clickCard(cards, 0, &ui::CardGeometry::title);
        QCOMPARE(user.find<ui::ModuleTree>()->selectionModel()->selectedRows().size(), 12);
        user.dropSelectionOn("disk");
        user.dropSelectionOn("disk");
        QCOMPARE(user.titlesOn("disk"), QStringList{"layers 0–11"});
        QCOMPARE(user.undoText(), "Undo Move 12 modules to Disk");

        user.press(QKeySequence::Undo);
        QCOMPARE(user.titlesOn("disk"), QStringList());
        QVERIFY(!user.window.isWindowModified());
        user.click(user.button("Redo"));
        QCOMPARE(user.titlesOn("cpu"), (QStringList{"embed_tokens", "lm_head", "norm"}));
    }

    void aFoldedCardOpensAndMenusAndKeysDoWhatDraggingDoes() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        ui::CardList* cards = user.cardsOn("cpu");
        clickCard(cards, 0, &ui::CardGeometry::fold);
        QCOMPARE(cards->count(), 4 + 12);
        clickCard(cards, 1, &ui::CardGeometry::title);
        user.openContextMenu(cards);
        QVERIFY(user.chooseFromMenu("Move to Disk"));
        QCOMPARE(user.undoText(), "Undo Move layers.0 to Disk");
        QCOMPARE(user.titlesOn("cpu").mid(0, 2), (QStringList{"layers 1–11", "layers.1"}));

        clickCard(cards, 2, &ui::CardGeometry::title);
        user.press(Qt::CTRL | Qt::Key_2);
        user.clickInTree("model.layers.3");
        QVERIFY(user.pick({"Modules", "Move to Disk"}));
        QCOMPARE(user.titlesOn("disk"), QStringList{"layers 0, 2–3"});
        QCOMPARE(user.document().history().count(), 3);
        QTest::keyClick(cards, Qt::Key_Home);
        QTest::keyClick(cards, Qt::Key_Left);
        QCOMPARE(cards->count(), 4);
    }

    void theCacheHasACardThatMovesToRamAndBackAndTakesEightBits() {
        WindowDriver user;
        QVERIFY(user.openTiny([](Project& project) {
            project.machine.simulatedGpus = {gibibyte};
            project.active().plan = {{"", Placement::gpu(0)}};
        }));
        const auto cardOn = [&](const QString& key) { return user.lane(key)->findChild<ui::CacheView*>(); };
        QVERIFY(cardOn("0")->isVisible() && !cardOn("cpu")->isVisible() && !cardOn("disk")->isVisible());
        QVERIFY(user.run(4));
        const QString output = user.output();

        user.dropCache(Lane::gpu(0), "disk");
        QCOMPARE(user.document().history().count(), 0);
        user.dropCache(Lane::gpu(0), "cpu");
        QVERIFY(!cardOn("0")->isVisible() && cardOn("cpu")->isVisible() && user.titlesOn("cpu").isEmpty());
        // Twelve layers each keep a key and a value of four floats for each of 64 tokens.
        QCOMPARE(cardOn("cpu")->accessibleName(), "KV cache: 24.0 KiB as fp32, for 64 tokens");
        QVERIFY(user.run(4) && user.banner().empty());
        QCOMPARE(user.output(), output);

        user.openContextMenu(cardOn("cpu"));
        QVERIFY(user.chooseFromMenu("Store in 8 bits"));
        QCOMPARE(user.document().layout()[user.id("model.layers.3.self_attn")].cache,
                 (CachePlacement{true, CachePrecision::Int8}));
        QVERIFY(cardOn("cpu")->accessibleName().contains("as int8"));
        user.dropCache(Lane::cpu(), "0");
        QCOMPARE(user.undoText(), "Undo Move the cache to GPU 0");
        for (int step = 0; step < 3; ++step) user.click(user.button("Undo"));
        QCOMPARE(user.document().plan(), (Plan{{"", Placement::gpu(0)}}));

        user.click(user.button("More"));
        user.type(user.find<QSpinBox>("chunk"), "16");
        QCOMPARE(user.document().situation().workload.chunkTokens, 16);
    }

    void aDragShowsWhatItWouldDoAndChangesNothing() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        const auto* preview = user.lane("disk")->findChild<QLabel*>("preview");
        const auto* use = user.lane("disk")->findChild<QLabel*>("use");
        user.clickInTree("model.embed_tokens");
        user.dragSelectionOver("disk");
        QVERIFY(preview->isVisible());
        // One row of twelve floats.
        QCOMPARE(use->text(), "48 B per token");
        const QString promised = preview->text();
        QVERIFY(promised.contains("slower"));
        user.dragAway();
        QVERIFY(!preview->isVisible() && !user.window.isWindowModified());
        QCOMPARE(use->text(), "0 B per token");

        user.dropSelectionOn("disk");
        QVERIFY(promised.contains("→ " + ui::toQt(Speed::of(user.document().prediction()).describeRate())));
    }

    void aBudgetIsTypedIntoItsLane() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        auto* budget = user.lane("cpu")->findChild<QLineEdit*>("budget");
        const QString standard = budget->text();
        const auto enter = [&](const QString& text) {
            user.type(budget, text);
            QTest::keyClick(budget, Qt::Key_Return);
        };
        enter("2 kib");
        QCOMPARE(user.document().fit().lanes().at(Lane::cpu()).budget, 2048);
        QCOMPARE(user.label("fits"), "Does not fit:");
        QCOMPARE(user.undoText(), "Undo Set the budget of CPU");
        enter("lots");
        QCOMPARE(budget->text(), "2.00 KiB");
        enter("");
        QCOMPARE(budget->text(), standard);
        QCOMPARE(user.label("fits"), "Fits");
    }

    void aCardHasItsPinDeviceAndPrecision() {
        WindowDriver user;
        QVERIFY(user.openTiny([](Project& project) { project.machine.simulatedGpus = {gibibyte}; }));
        ui::CardList* cards = user.cardsOn("cpu");
        clickCard(cards, 0, &ui::CardGeometry::precision);
        QVERIFY(user.chooseFromMenu("int8"));
        QCOMPARE(user.undoText(), "Undo Store 12 modules as int8");
        clickCard(cards, 0, &ui::CardGeometry::runsOn);
        QVERIFY(user.chooseFromMenu("Stream to GPU 0"));
        clickCard(cards, 0, &ui::CardGeometry::pin);
        QCOMPARE(user.document().layout()[user.id("model.layers.3")],
                 (Placement{Lane::cpu(), Lane::gpu(0), Precision::Int8, true}));
        user.press(Qt::CTRL | Qt::Key_K);
        QCOMPARE(user.undoText(), "Undo Unpin 12 modules");

        user.chooseFromButton(user.button("Reads"), "Read through the page cache");
        QVERIFY(user.document().revision().machine.bufferedReads);
        user.click(user.button("Verify"));
        QVERIFY(user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "KL divergence");
    }

    void aDropDuringARunTakesEffectInThatRun() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        QVERIFY(user.startEndlessRun());
        user.clickInTree("model.layers.3");
        user.dropSelectionOn("disk");
        EVENTUALLY(user.barsWith("latency-plot", "Disk wait") == QList<int>{4});
        QVERIFY(user.window.workbench().isBusy());
        QCOMPARE(user.document().measurement()->plan, user.document().plan());

        auto* budget = user.lane("cpu")->findChild<QLineEdit*>("budget");
        user.type(budget, "1 KiB");
        QTest::keyClick(budget, Qt::Key_Return);
        EVENTUALLY(!user.banner().empty());
        VERIFY_CONTAINS(user.banner(), "The run goes on with the plan that it had");
        QVERIFY(user.window.workbench().isBusy());
    }
};

LAYERLANE_SUITE(LanesTest)

}  // namespace layerlane::test

#include "lanes_test.moc"
