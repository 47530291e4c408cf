#include <QClipboard>
#include <QDialogButtonBox>
#include <QPushButton>
#include <QTableWidget>
#include <QToolTip>

#include "tests/ui/window_driver.h"

namespace layerlane::test {

/// The window's fields take what the command line's flags take.
class TypingTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aCountMayHaveASuffixOrALeadingZero() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        auto* tokens = user.find<QSpinBox>("new-tokens");
        for (const auto& [text, count] :
             {std::pair{"32k", 32768}, {"010", 10}, {"1.5K", 1536}, {"4,096", 4096}}) {
            user.type(tokens, text);
            QCOMPARE(user.document().workload().maxNewTokens, count);
        }
        user.type(user.find<QSpinBox>("context"), "32k");
        QCOMPARE(user.document().workload().context, user.document().model().positionLimit);
    }

    void aBudgetFieldTakesAWholeDictAndNoBareNumber() {
        WindowDriver user;
        QVERIFY(user.openTiny([](Project& project) { project.machine.simulatedGpus = {gibibyte}; }));
        const auto paste = [&](const QString& text) {
            auto* field = user.lane("cpu")->findChild<QLineEdit*>("budget");
            QApplication::clipboard()->setText(text);
            field->selectAll();
            field->paste();
            QTest::keyClick(field, Qt::Key_Return);
            return user.document().revision().machine.budgets;
        };
        const std::map<Lane, int64_t> budgets{{Lane::gpu(0), 64 * mebibyte}, {Lane::cpu(), 2'000'000'000}};
        QCOMPARE(paste("max_memory = {\n  0: '64MiB',  # the card\n  'cpu': '2GB',\n}"), budgets);
        for (const auto& [text, reason] : {std::pair{"24", "without a unit"},
                                           {"1,5GB", "comma is ambiguous"},
                                           {"{3: '1GB', 'cpu': '1GB'}", "GPU 3 is not in this machine"}}) {
            QCOMPARE(paste(text), budgets);
            VERIFY_CONTAINS(QToolTip::text().toStdString(), reason);
        }
    }

    void aDescribedCardKeepsAllItsFigures() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        user.find<QAction>("describe-machine")->trigger();
        user.find<QAction>("t4")->trigger();
        auto* table = user.find<QTableWidget>("devices");
        table->item(0, 1)->setText("16384");
        VERIFY_CONTAINS(user.label("status").toStdString(), "16384MiB");
        table->item(0, 1)->setText("16384MiB");
        table->item(0, table->columnCount() - 1)->setCheckState(Qt::Checked);
        user.find<QDialogButtonBox>()->button(QDialogButtonBox::Ok)->click();
        const Json card = user.document().revision().machine.described["gpus"][0];
        COMPARE_JSON(card["memory"], 16 * gibibyte);
        COMPARE_JSON(card["bf16_tflops"], 8.1);
        COMPARE_JSON(card["shares_cpu_memory"], true);
    }
};

LAYERLANE_SUITE(TypingTest)

}  // namespace layerlane::test

#include "typing_test.moc"
