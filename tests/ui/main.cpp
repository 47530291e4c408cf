#include <QApplication>
#include <QSettings>
#include <QStandardPaths>
#include <QTemporaryDir>

#include "core/base/platform/file.h"
#include "core/checkpoint/hub/hub_settings.h"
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
    // The start page would read every model of the user's. A test that downloads one finds their cache here.
    qputenv("LAYERLANE_USERS_HUB_CACHE",
            layerlane::utf8(layerlane::HubSettings::cacheFromEnvironment()).c_str());
    for (const char* variable : {"HF_HUB_CACHE", "LLAMA_CACHE"}) qputenv(variable, settings.path().toUtf8());
    layerlane::ui::applyTheme(layerlane::ui::Theme::Light);
    qputenv("CUDA_VISIBLE_DEVICES", "-1");
    return layerlane::test::runSuites(QApplication::arguments());
}
