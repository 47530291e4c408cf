#include <QAbstractItemModelTester>
#include <QHeaderView>

#include "tests/ui/window_driver.h"

namespace layerlane::test {

class TreeTest : public QObject {
    Q_OBJECT

    using Column = ui::ModuleTreeModel::Column;

    static QVariant cell(WindowDriver& user, const std::string& path, int column,
                         int role = Qt::DisplayRole) {
        return user.find<ui::ModuleTree>()->indexOf(user.id(path)).siblingAtColumn(column).data(role);
    }

    static void clickHeading(WindowDriver& user, int column) {
        QHeaderView* header = user.find<ui::ModuleTree>()->header();
        QTest::mouseClick(header->viewport(), Qt::LeftButton, {},
                          {header->sectionViewportPosition(column) + 15, 5});
    }

private Q_SLOTS:
    void eachRowTellsWhatTheModuleIsAndCosts() {
        WindowDriver user;
        QVERIFY(user.openTiny([](Project& project) {
            project.active().plan.set("model.layers.1.mlp", {Lane::disk(), Lane::cpu(), Precision::BFloat16});
        }));
        const QAbstractItemModelTester tester(user.find<ui::ModuleTree>()->model());
        QCOMPARE(cell(user, "model.layers.0.mlp", Column::ClassColumn), "LlamaMLP");
        // Three matrices of 12 × 8 floats.
        QCOMPARE(cell(user, "model.layers.0.mlp", Column::ParametersColumn), "288");
        QCOMPARE(cell(user, "model.layers.0.mlp", Column::SizeColumn), ui::bytesText(int64_t{288} * 4));
        QCOMPARE(
            cell(user, "model.layers.0.mlp", Column::SizeColumn, ui::ModuleTreeModel::shareRole).toDouble(),
            288.0 / (53 * 12 + 12 + 12 * (288 + 2 * 144 + 2 * 48 + 24) - 288 / 2.0));
        QCOMPARE(cell(user, "model.layers.1.mlp", Column::DTypeColumn), "bf16");
        QCOMPARE(cell(user, "model.layers.1", Column::DTypeColumn), "fp32, bf16");
        QCOMPARE(cell(user, "model.layers.1.mlp", Column::SizeColumn), ui::bytesText(int64_t{288} * 2));
        QCOMPARE(cell(user, "model.layers.1.mlp", Column::LaneColumn), "Disk");
        QVERIFY(cell(user, "lm_head", Column::NameColumn, Qt::DecorationRole).isValid());
        QVERIFY(!cell(user, "model.norm", Column::NameColumn, Qt::DecorationRole).isValid());
        QVERIFY(cell(user, "lm_head", Column::NameColumn, Qt::ToolTipRole)
                    .toString()
                    .contains("Tied to model.embed_tokens.weight"));

        QCOMPARE(cell(user, "lm_head", Column::TimeColumn), "");
        QVERIFY(user.run(3));
        QVERIFY(cell(user, "lm_head", Column::TimeColumn).toString().endsWith('s'));
        QCOMPARE(cell(user, "", Column::TimeColumn, ui::ModuleTreeModel::shareRole).toDouble(), 1.0);
    }

    void sortingKeepsTheSelection() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        auto* tree = user.find<ui::ModuleTree>();
        const QAbstractItemModelTester tester(tree->model());
        user.clickInTree("model.norm");
        clickHeading(user, Column::SizeColumn);
        QCOMPARE_LT(tree->indexOf(user.id("model.norm")).row(),
                    tree->indexOf(user.id("model.embed_tokens")).row());
        clickHeading(user, Column::SizeColumn);
        QCOMPARE(tree->indexOf(user.id("model.layers")).row(), 0);
        QCOMPARE(tree->selectionModel()->selectedRows(),
                 QModelIndexList{tree->indexOf(user.id("model.norm"))});

        clickHeading(user, Column::LaneColumn);
        user.clickInTree("model.layers.3");
        user.dropSelectionOn("disk");
        QCOMPARE(tree->indexOf(user.id("model.layers.3")).row(), 11);
        clickHeading(user, Column::NameColumn);
        QCOMPARE(tree->indexOf(user.id("model.layers.10")).row(), 10);
    }

    void aFilterListsMatchesThatCanBeMovedTogether() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        const QAbstractItemModel* model = user.find<ui::ModuleTree>()->model();
        const QAbstractItemModelTester tester(user.find<ui::ModuleTree>()->model());
        user.press(QKeySequence::Find);
        auto* filter = user.find<QLineEdit>("filter");
        QCOMPARE(user.window.focusWidget(), filter);
        user.type(filter, "rmsnorm");
        QCOMPARE(user.label("matches"), "25 found");
        user.type(filter, "*.mlp");
        QCOMPARE(model->rowCount(), 12);
        QCOMPARE(model->index(10, 0).data(), "layers.10.mlp");
        QTest::keyClick(filter, Qt::Key_Return);
        user.press(Qt::CTRL | Qt::Key_2);
        QCOMPARE(user.titlesOn("disk"), QStringList{"mlp of layers 0–11"});

        user.type(filter, "");
        QCOMPARE(model->rowCount(), 1);
        QCOMPARE(user.find<ui::ModuleTree>()->selectionModel()->selectedRows().size(), 12);
    }

    void severalAreSelectedAndThenInEveryLayer() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        user.clickInTree("model.layers.2.mlp.up_proj");
        user.clickInTree("lm_head", Qt::ControlModifier);
        QCOMPARE(user.document().selection(), user.ids({"model.layers.2.mlp.up_proj", "lm_head"}));
        user.openContextMenu(user.find<ui::ModuleTree>());
        QVERIFY(user.chooseFromMenu("Select This in Every Layer"));
        QCOMPARE(user.document().selection().size(), 13);
        QCOMPARE(user.document().selection()[11], user.id("model.layers.11.mlp.up_proj"));

        user.clickInTree("model.layers.4");
        user.press(Qt::CTRL | Qt::Key_L);
        QVERIFY(user.cardsOn("cpu")->item(0)->isSelected());
    }

    void aHiddenColumnCanBeAskedFor() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        auto* tree = user.find<ui::ModuleTree>();
        QVERIFY(tree->isColumnHidden(Column::ClassColumn));
        QContextMenuEvent rightClick(QContextMenuEvent::Mouse, {5, 5}, {});
        QApplication::sendEvent(tree->header()->viewport(), &rightClick);
        QVERIFY(user.chooseFromMenu("Class"));
        QVERIFY(!tree->isColumnHidden(Column::ClassColumn));
    }
};

LAYERLANE_SUITE(TreeTest)

}  // namespace layerlane::test

#include "tree_test.moc"
