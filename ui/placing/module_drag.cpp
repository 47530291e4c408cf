#include "ui/placing/module_drag.h"

#include <QDrag>
#include <QPainter>

#include "ui/placing/placement_menu.h"

namespace layerlane::ui {
namespace {

constexpr const char* modulesMimeType = "application/x-layerlane-modules";
constexpr const char* cacheMimeType = "application/x-layerlane-cache";

QPixmap dragImage(const QWidget& source, const QString& text) {
    const QSize size = source.fontMetrics().size(0, text) + QSize(20, 12);
    QPixmap image(size * source.devicePixelRatioF());
    image.setDevicePixelRatio(source.devicePixelRatioF());
    image.fill(source.palette().color(QPalette::Highlight));
    QPainter painter(&image);
    painter.setFont(source.font());
    painter.setPen(source.palette().color(QPalette::HighlightedText));
    painter.drawText(QRect({}, size), Qt::AlignCenter, text);
    return image;
}

void dragAsCard(QWidget& source, QMimeData* data, const QString& text) {
    auto* drag = new QDrag(&source);
    drag->setMimeData(data);
    drag->setPixmap(dragImage(source, text));
    drag->setHotSpot({-12, -12});
    drag->exec(Qt::MoveAction);
}

}  // namespace

QMimeData* encodeModules(const Outline& outline, const ModuleIds& modules) {
    QByteArrayList paths;
    for (const ModuleId id : modules) paths.append(QByteArray::fromStdString(outline[id].path) + '\n');
    auto* data = new QMimeData;
    data->setData(modulesMimeType, paths.join());
    return data;
}

ModuleIds decodeModules(const Outline& outline, const QMimeData& data) {
    QByteArrayList paths = data.data(modulesMimeType).split('\n');
    paths.removeLast();
    ModuleIds modules;
    for (const QByteArray& path : paths) {
        const auto id = outline.find(path.toStdString());
        if (id && outline[*id].holdsTensors) modules.push_back(*id);
    }
    return modules;
}

void dragSelection(QWidget& source, const Document& document) {
    const ModuleIds modules = movableSelection(document);
    if (!modules.empty())
        dragAsCard(source, encodeModules(document.outline(), modules), document.describe(modules));
}

QMimeData* encodeCache(Lane lane) {
    auto* data = new QMimeData;
    data->setData(cacheMimeType, QByteArray::fromStdString(lane.key()));
    return data;
}

std::optional<Lane> decodeCache(const Machine& machine, const QMimeData& data) {
    const std::string key = data.data(cacheMimeType).toStdString();
    for (const MachineLane& each : machine.lanes) {
        if (each.lane.key() == key) return each.lane;
    }
    return std::nullopt;
}

void dragCache(QWidget& source, Lane lane) {
    dragAsCard(source, encodeCache(lane), QObject::tr("KV cache"));
}

}  // namespace layerlane::ui
