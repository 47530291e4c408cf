#include <QApplication>
#include <QCommandLineParser>

#include "ui/common/theme.h"
#include "ui/main_window.h"

int main(int argc, char** argv) {
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("layerlane");
    QApplication::setApplicationName("layerlane");
    QApplication::setApplicationDisplayName("Layerlane");
    QApplication::setApplicationVersion(LAYERLANE_VERSION);

    QCommandLineParser parser;
    parser.setApplicationDescription("Plan, run and profile a model across GPU, CPU and disk.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addPositionalArgument(
        "MODEL", "A model's folder or file, a Hub id, a .layerlane project, or demo.", "[MODEL]");
    parser.process(application);

    layerlane::ui::applyTheme(layerlane::ui::savedTheme());
    layerlane::ui::MainWindow window;
    window.show();
    if (!parser.positionalArguments().isEmpty()) window.open(parser.positionalArguments().constFirst());
    return QApplication::exec();
}
