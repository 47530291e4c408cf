// Times a real window with a real engine, and prints JSON: window_bench show | tree MODEL | advice MODEL |
// run.

#include <unistd.h>

#include <QApplication>
#include <QLineEdit>
#include <QTemporaryDir>
#include <QTest>

#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

#include "core/base/error.h"
#include "core/base/statistics.h"
#include "core/base/strings.h"
#include "core/plan/machine/machine_description.h"
#include "tests/support/watched_window.h"
#include "ui/advice/advice_grid.h"
#include "ui/common/theme.h"
#include "ui/state/edits.h"
#include "ui/tree/module_tree.h"

namespace layerlane::ui {
namespace {

using Clock = std::chrono::steady_clock;

void waitUntil(const std::function<bool()>& holds) {
    while (!holds()) QApplication::processEvents(QEventLoop::WaitForMoreEvents);
}

/// Does `action`, and waits for `view` to be painted and that to reach the screen.
void untilPainted(const std::function<void()>& action, const std::function<QWidget*()>& view) {
    struct Watcher : QObject {
        bool isPainted = false;
        bool eventFilter(QObject* /*view*/, QEvent* event) override {
            isPainted = isPainted || event->type() == QEvent::Paint;
            return false;
        }
    } watcher;
    action();
    view()->installEventFilter(&watcher);
    view()->update();
    waitUntil([&] { return watcher.isPainted; });
}

void openAndWait(test::WatchedWindow& window, const QString& model) {
    window.open(model);
    waitUntil([&] { return !window.workbench().isBusy(); });
    if (window.workbench().document() == nullptr)
        throw Error(window.findChild<Banner*>("banner")->text().toStdString());
}

Json timeTree(test::WatchedWindow& window, const QString& model) {
    QTest::qWait(1000);  // As long as it takes a person to choose.
    const auto tree = [&] { return window.findChild<ModuleTree*>()->viewport(); };
    Json figures = {{"open", secondsOf([&] { untilPainted([&] { openAndWait(window, model); }, tree); })}};
    figures["entries"] = window.workbench().document()->outline().size();
    QTest::qWait(2000);
    for (const char* query : {"e", "experts.7", "*.up_proj", "layers.4?.*.99?", ""}) {
        figures["filter"][query] = secondsOf(
            [&] { untilPainted([&] { window.findChild<QLineEdit*>("filter")->setText(query); }, tree); });
    }
    return figures;
}

/// Posts events at a steady pace, as a person would who waits for nothing, and notes how long each waits.
class StallMeter {
public:
    StallMeter()
        : poster_([this](const std::stop_token& stop) {
              for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(7))) {
                  QMetaObject::invokeMethod(
                      &receiver_, [this, posted = Clock::now()] { waits_.push_back(secondsSince(posted)); });
              }
          }) {}

    Json take() {
        std::ranges::sort(waits_);
        const Json figures = {{"p99", waits_.at(waits_.size() * 99 / 100)}, {"most", waits_.back()}};
        waits_.clear();
        return figures;
    }

private:
    QObject receiver_;
    std::vector<double> waits_;
    std::jthread poster_;
};

Json timeAdvice(test::WatchedWindow& window, const QString& model) {
    openAndWait(window, model);
    edits::describeMachine(*window.workbench().document(),
                           MachineDescription::fromWords("a 4090 with 64 GB").toJson());
    QTest::qWait(3000);
    const auto* grid = window.findChild<AdviceGrid*>();
    StallMeter stalls;
    const double seconds = secondsOf([&] {
        window.findChild<QAction*>("advice")->trigger();
        waitUntil([&] { return grid->rowCount() > 0 && grid->isFull(); });
    });
    return {
        {"seconds", seconds}, {"cells", grid->rowCount() * grid->columnCount()}, {"stalls", stalls.take()}};
}

int64_t residentBytes(qint64 process) {
    int64_t size = 0;
    int64_t resident = 0;
    std::ifstream(concat("/proc/", process, "/statm")) >> size >> resident;
    return resident * sysconf(_SC_PAGESIZE);
}

/// 10,000 steps of the demo, with a layer on disk.
Json timeRun(test::WatchedWindow& window) {
    openAndWait(window, "demo");
    Workbench& workbench = window.workbench();
    Document& document = *workbench.document();
    edits::move(document, {document.outline().layers().at(5)}, Lane::disk());
    document.setWorkload({.maxNewTokens = 500, .repeats = 21});
    const qint64 engine = workbench.findChild<QProcess*>()->processId();
    int64_t steps = 0;
    QObject::connect(&workbench, &Workbench::progressed, &window, [&](const protocol::Working& work) {
        if (work.stage == "Generating") steps = work.done;
    });
    const auto runUntil = [&](int64_t step) {
        waitUntil([&] { return steps >= step || !workbench.isBusy(); });
        if (!workbench.isBusy()) throw Error("The run ended early.");
    };

    Json figures;
    StallMeter stalls;
    workbench.run();
    int64_t step = 0;
    // Each stretch shows every panel, so that what one takes when it is first shown is not counted as growth.
    while (step < 10000) {
        for (const auto& [panel, length] :
             {std::pair{"compare", 500}, {"per-layer", 500}, {"over-time", 1000}}) {
            window.findChild<QDockWidget*>(panel)->raise();
            runUntil(step += length);
            const Json latest = stalls.take();
            Json& worst = figures["stalls"][panel];
            if (worst.is_null() || latest["p99"] > worst["p99"]) worst = latest;
        }
        figures["window"].push_back(residentBytes(QApplication::applicationPid()));
        figures["engine"].push_back(residentBytes(engine));
    }
    ::kill(static_cast<pid_t>(engine), SIGSTOP);
    figures["stop"] = secondsOf([&] {
        workbench.stop();
        waitUntil([&] { return !workbench.isBusy(); });
    });
    ::kill(static_cast<pid_t>(engine), SIGCONT);
    return figures;
}

Json timeWindow(const QStringList& arguments) {
    applyTheme(Theme::Light);
    test::WatchedWindow window;
    untilPainted([&] { window.show(); }, [&] { return window.centralWidget(); });
    if (arguments.value(1) == "tree") return timeTree(window, arguments.value(2));
    if (arguments.value(1) == "advice") return timeAdvice(window, arguments.value(2));
    if (arguments.value(1) == "run") return timeRun(window);
    return {{"painted_at", std::chrono::duration<double>(Clock::now().time_since_epoch()).count()}};
}

}  // namespace
}  // namespace layerlane::ui

int main(int argc, char** argv) {
    const QTemporaryDir home;
    for (const char* variable : {"XDG_CONFIG_HOME", "XDG_DATA_HOME"}) qputenv(variable, home.path().toUtf8());
    const QApplication application(argc, argv);
    try {
        std::cout << layerlane::dumpJson(layerlane::ui::timeWindow(QApplication::arguments())) << '\n';
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
