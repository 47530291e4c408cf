#include <QClipboard>
#include <QNetworkAccessManager>
#include <QNetworkProxy>
#include <QNetworkReply>
#include <QSettings>
#include <QTcpServer>

#include "tests/ui/talker.h"

namespace layerlane::test {

class ServingTest : public QObject {
    Q_OBJECT

    struct Response {
        int status = 0;
        Json body;
    };

    static bool switchOn(Talker& user) {
        user.click(user.button("Serve"));
        return QTest::qWaitFor([&] { return user.find<QWidget>("endpoint")->isVisible(); },
                               WindowDriver::patience);
    }

    static QString copied(Talker& user, const QString& field) {
        user.click(user.find<QToolButton>("copy-endpoint-" + field));
        return QApplication::clipboard()->text();
    }

    /// As the user's own client would.
    static Response complete(const QString& address, const QString& key) {
        QNetworkAccessManager network;
        network.setProxy(QNetworkProxy::NoProxy);
        QNetworkRequest request(address + "/chat/completions");
        request.setHeader(QNetworkRequest::ContentTypeHeader, "application/json");
        request.setRawHeader("Authorization", "Bearer " + key.toUtf8());
        QNetworkReply* reply = network.post(
            request,
            R"({"model": "smollm2", "max_tokens": 8, "messages": [{"role": "user", "content": "secret"}]})");
        if (!QTest::qWaitFor([&] { return reply->isFinished(); }, WindowDriver::patience)) return {};
        const int status = reply->attribute(QNetworkRequest::HttpStatusCodeAttribute).toInt();
        return {status, status == 200 ? parseJson(reply->readAll().toStdString(), "The response") : Json()};
    }

private Q_SLOTS:
    void init() { QSettings().setValue("endpoint/port", 0); }

    void aClientsRequestsArePlottedAndADragTakesEffect() {
        Talker user;
        QVERIFY(user.openTalking() && user.say("secret"));
        const std::string expected = user.turns()[0].answer;
        user.click(user.find<QToolButton>("new-conversation"));
        QVERIFY(switchOn(user));
        const QString address = copied(user, "address");
        const QString key = copied(user, "key");
        QVERIFY(address.startsWith("http://127.0.0.1:") && key.size() >= 20);
        QVERIFY(!user.find<QPushButton>("send")->isEnabled() &&
                !user.find<QLineEdit>("endpoint-tunnel")->isVisible());

        QCOMPARE(complete(address, "wrong").status, 401);
        EVENTUALLY(user.label("endpoint-status").contains("401"));
        COMPARE_JSON(complete(address, key).body["choices"][0]["message"]["content"], expected);
        EVENTUALLY(user.label("endpoint-status").startsWith("1 answered. Last: 8 tokens at "));
        QCOMPARE(user.label("stage"), "Waiting for requests");

        user.document().select({user.id("model.layers.0")});
        user.dropSelectionOn("disk");
        user.press(Qt::Key_Escape);
        COMPARE_JSON(complete(address, key).body["choices"][0]["message"]["content"], expected);
        EVENTUALLY(user.label("endpoint-status").startsWith("2 answered"));
        EVENTUALLY(user.barsWith("latency-plot", "Disk wait") == QList<int>{1});

        // Neither the key nor the client's words are kept.
        QVERIFY(user.pick({"File", "Save"}));
        QSettings().sync();
        const Project saved = Project::load(user.folder.path() / "tiny.layerlane");
        COMPARE_JSON(saved.active().result["prompt_tokens"], 9);
        QVERIFY(saved.active().result["token_ids"].empty());
        for (const QString& file : {user.file("tiny.layerlane"), QSettings().fileName()}) {
            const QString text = ui::toQt(bytesOfFile(ui::toPath(file)));
            QVERIFY(!text.contains(key) && !text.contains("secret"));
        }

        user.click(user.button("Serve"));
        QVERIFY(user.waitUntilIdle() && !user.find<QWidget>("endpoint")->isVisible());
        QVERIFY(switchOn(user));
        QCOMPARE(copied(user, "key"), key);
    }

    void aPortThatIsTakenLeavesTheSwitchOff() {
        QTcpServer other;
        QVERIFY(other.listen(QHostAddress::LocalHost));
        Talker user;
        QVERIFY(user.openTalking());
        QTimer::singleShot(0, &user.window, [&] { user.answerDialog(QString::number(other.serverPort())); });
        QVERIFY(user.pick({"Run", "Endpoint's Port"}));
        user.click(user.button("Serve"));
        QVERIFY(user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "Cannot listen on port " + std::to_string(other.serverPort()));
        QVERIFY(!user.find<QAction>("serve")->isChecked());
    }
};

LAYERLANE_SUITE(ServingTest)

}  // namespace layerlane::test

#include "serving_test.moc"
