#include "ui/placing/module_drag.h"

#include <QDrag>
#include <QPainter>

#include "ui/placing/placement_menu.h"

namespace layerlane::ui {
namespace {

constexpr const char* modulesMimeType = "application/x-layerlane-modules";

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
    if (modules.empty()) return;
    auto* drag = new QDrag(&source);
    drag->setMimeData(encodeModules(document.outline(), modules));
    drag->setPixmap(dragImage(source, document.describe(modules)));
    drag->setHotSpot({-12, -12});
    drag->exec(Qt::MoveAction);
}

}  // namespace layerlane::ui
