#include <QApplication>
#include <QSettings>
#include <QStandardPaths>
#include <QTemporaryDir>

#include "tests/support/testing.h"
#include "ui/common/theme.h"

int main(int argc, char** argv) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
#ifdef _WIN32
    // There, that platform finds no fonts by itself, and no variable moves the user's data.
    qputenv("QT_QPA_FONTDIR", qgetenv("WINDIR") + "/Fonts");
    QStandardPaths::setTestModeEnabled(true);
#endif
    QApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("layerlane-tests");

    // The user's own settings stay untouched, and the engine sees no real GPU.
    const QTemporaryDir settings;
    QSettings::setDefaultFormat(QSettings::IniFormat);
    for (const auto format : {QSettings::IniFormat, QSettings::NativeFormat}) {
        QSettings::setPath(format, QSettings::UserScope, settings.path());
    }
    qputenv("XDG_DATA_HOME", settings.path().toUtf8());
    layerlane::ui::applyTheme(layerlane::ui::Theme::Light);
    qputenv("CUDA_VISIBLE_DEVICES", "-1");
    return layerlane::test::runSuites(QApplication::arguments());
}
