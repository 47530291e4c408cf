#include <QCheckBox>

#include "tests/support/fake_hub.h"
#include "tests/ui/window_driver.h"

namespace layerlane::test {

class AdapterWindowTest : public QObject {
    Q_OBJECT

    static constexpr const char* factor = "model.layers.0.self_attn.q_proj.lora_A";

private slots:
    void anAdapterIsChosenPlacedRunAndMerged() {
        const auto withTokens = [](Project& project) { project.workload.inputIds = {5, 6, 7}; };
        WindowDriver user;
        QVERIFY(user.openTiny(withTokens, fixture("models/llama")) && user.run(8));
        const QString plain = user.output();
        QVERIFY(user.pick({"File", "Choose an Adapter"}));
        user.answerDialog(pathOf(fixture("adapters/plain")));
        QVERIFY(user.waitUntilIdle() && user.window.isWindowModified());
        user.clickInTree(factor);
        user.dropSelectionOn("disk");
        QCOMPARE(user.titlesOn("disk").size(), 1);
        QVERIFY(user.run(8) && user.output() != plain);
        const QString adapted = user.output();

        QVERIFY(user.pick({"File", "Save a Copy of the Model"}));
        user.find<QCheckBox>("merging")->setChecked(true);
        user.answerDialog(user.file("merged"));
        QVERIFY(user.waitUntilIdle());
        WindowDriver other;
        QVERIFY(other.openTiny(withTokens, user.folder.path() / "merged") && other.run(8));
        QVERIFY(!other.document().model().adapter.exists());
        QCOMPARE(other.output(), adapted);
    }

    void theBaseThatAnAdapterNamesIsRefreshed() {
        const TemporaryFolder folder;
        FakeHub hub;
        hub.addFolder(fixture("models/llama"));
        const ScopedVariables variables({{"HF_ENDPOINT", hub.endpoint()},
                                         {"HF_HUB_CACHE", utf8(folder.path() / "cache")},
                                         {"HF_HUB_OFFLINE", "0"}});
        std::filesystem::copy(fixture("adapters/plain"), folder.path() / "adapter");
        editFile(folder.path() / "adapter/adapter_config.json", R"("llama")", R"("a/base")");
        WindowDriver user;
        QVERIFY(user.open(pathOf(folder.path() / "adapter")));
        QCOMPARE(user.document().model().origin.commit, FakeHub::commit);
        hub.newestCommit = QByteArray(40, 'a');
        QVERIFY(user.pick({"File", "Refresh from the Hub"}) && user.waitUntilIdle());
        QCOMPARE(user.document().model().origin.commit, std::string(40, 'a'));
    }

    void aMovedAdapterIsLocated() {
        WindowDriver user;
        QVERIFY(!user.openTiny(
            [&](Project& project) {
                project.model.adapter = AdapterChoice::parse(utf8(user.folder.path() / "moved away"));
            },
            fixture("models/llama")));
        VERIFY_CONTAINS(user.banner(), "moved away");
        user.answerDialog(pathOf(fixture("adapters/plain")));
        user.click(user.button("Locate the model"));
        EVENTUALLY(user.window.workbench().document() != nullptr);
        QVERIFY(user.document().outline().find(factor).has_value());
    }
};

LAYERLANE_SUITE(AdapterWindowTest)

}  // namespace layerlane::test

#include "adapter_window_test.moc"
