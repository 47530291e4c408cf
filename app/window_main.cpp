#include <QApplication>
#include <QCommandLineParser>

#include <iostream>

#include "ui/common/theme.h"
#include "ui/dialogs/ssh_dialogs.h"
#include "ui/main_window.h"

namespace {

int answerSsh(const QString& prompt) {
    const auto answer = layerlane::ui::answerSshPrompt(prompt, qEnvironmentVariable("SSH_ASKPASS_PROMPT"));
    if (!answer) return EXIT_FAILURE;
    std::cout << answer->toStdString() << '\n';
    return EXIT_SUCCESS;
}

}  // namespace

int main(int argc, char** argv) {
    const bool isAskedBySsh = qEnvironmentVariableIsSet(layerlane::ui::sshPromptVariable) && argc == 2;
    // The prompt may be the server's text, which Qt must not take for an option.
    const QString prompt = isAskedBySsh ? QString::fromLocal8Bit(argv[--argc]) : QString();
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("layerlane");
    QApplication::setApplicationName("layerlane");
    QApplication::setApplicationDisplayName("Layerlane");
    QApplication::setApplicationVersion(LAYERLANE_VERSION);
    QApplication::setDesktopFileName("layerlane");
    layerlane::ui::applyTheme(layerlane::ui::savedTheme());
    if (isAskedBySsh) return answerSsh(prompt);

    QCommandLineParser parser;
    parser.setApplicationDescription("Plan, run and profile a model across GPU, CPU and disk.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addPositionalArgument(
        "MODEL", "A model's folder or file, a Hub id, a .layerlane project, ssh://HOST/PATH, or demo.",
        "[MODEL]");
    parser.process(application);

    layerlane::ui::MainWindow window;
    window.show();
    if (!parser.positionalArguments().isEmpty()) window.open(parser.positionalArguments().constFirst());
    return QApplication::exec();
}
