#include "ui/state/recovery.h"

#include <QDateTime>
#include <QDir>
#include <QLocale>
#include <QStandardPaths>
#include <QUuid>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/json_file.h"
#include "ui/common/text.h"

namespace layerlane::ui {
namespace {

constexpr int copyDelayMilliseconds = 500;

QString lockOf(const QString& copy) {
    return copy + ".lock";
}

QString labelOf(const QString& copy) {
    return copy + ".json";
}

bool isAbandoned(const QString& copy) {
    QLockFile lock(lockOf(copy));
    // A lock is stale when its process has gone, however old it is.
    lock.setStaleLockTime(0);
    return lock.tryLock();
}

}  // namespace

Recovery::Recovery(QObject* parent)
    : QObject(parent),
      copy_(QDir(folder()).filePath(QUuid::createUuid().toString(QUuid::WithoutBraces) + Project::extension)),
      lock_(lockOf(copy_)) {
    delay_.setSingleShot(true);
    delay_.setInterval(copyDelayMilliseconds);
    connect(&delay_, &QTimer::timeout, this, &Recovery::update);
}

Recovery::~Recovery() {
    discard(copy_);
}

QString Recovery::folder() {
    return QDir(QStandardPaths::writableLocation(QStandardPaths::AppLocalDataLocation)).filePath("unsaved");
}

std::optional<Recovery::Leftover> Recovery::findLeftover() {
    for (const QFileInfo& file :
         QDir(folder()).entryInfoList({QString("*") + Project::extension}, QDir::Files, QDir::Time)) {
        if (!isAbandoned(file.filePath())) continue;
        Leftover leftover{file.filePath(), {}, tr("a project")};
        try {
            const Json json = readJsonFile(toPath(labelOf(leftover.copy)));
            const JsonView label(json, "");
            leftover = {leftover.copy, toQt(label["origin"].text()), toQt(label["name"].text())};
        } catch (const Error&) {
            leftover.origin.clear();  // The copy is worth having without its name.
        }
        leftover.description =
            tr("%1, from %2")
                .arg(leftover.description, QLocale().toString(file.lastModified(), "d MMM hh:mm"));
        return leftover;
    }
    return std::nullopt;
}

bool Recovery::discard(const QString& copy) {
    QFile::remove(labelOf(copy));
    return QFile::remove(copy);
}

void Recovery::watch(const Document& document) {
    document_ = &document;
    for (const auto signal : {&Document::planChanged, &Document::savedStateChanged}) {
        connect(&document, signal, this, [this] {
            if (!delay_.isActive()) delay_.start();
        });
    }
}

bool Recovery::update() {
    if (document_ == nullptr || !document_->isModified()) {
        discard(copy_);
        return true;
    }
    try {
        createFolder(toPath(folder()));
        if (!lock_.isLocked()) lock_.tryLock();
        writeTextFile(toPath(labelOf(copy_)), dumpJson({{"origin", document_->file().toStdString()},
                                                        {"name", document_->title().toStdString()}}));
        document_->snapshot().save(toPath(copy_));
        return true;
    } catch (const std::exception& error) {
        if (!std::exchange(hasFailed_, true))
            emit failed(tr("Unsaved work would not survive a crash, so save it. %1")
                            .arg(QString::fromUtf8(error.what())));
        return false;
    }
}

}  // namespace layerlane::ui
