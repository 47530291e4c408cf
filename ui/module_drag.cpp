#include "ui/module_drag.h"

#include <QDrag>
#include <QMenu>
#include <QPainter>

#include <algorithm>

#include "ui/text.h"
#include "ui/theme.h"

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
    if (document.selection().empty()) return;
    auto* drag = new QDrag(&source);
    drag->setMimeData(encodeModules(document.outline(), document.selection()));
    drag->setPixmap(dragImage(source, document.describe(document.selection())));
    drag->setHotSpot({-12, -12});
    drag->exec(Qt::MoveAction);
}

void showPlacementMenu(QWidget& parent, Document& document, const QPoint& screenPosition) {
    ModuleIds modules = document.selection();
    std::erase_if(modules, [&](ModuleId id) { return !document.outline()[id].holdsTensors; });
    if (modules.empty()) return;

    auto* menu = new QMenu(&parent);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    for (const MachineLane& each : document.machine().lanes) {
        menu->addAction(laneIcon(each.lane), QObject::tr("Move to %1").arg(toQt(each.lane.label())),
                        &document,
                        [&document, modules, lane = each.lane] { document.moveModules(modules, lane); });
    }
    const bool allOnGpus = std::ranges::all_of(
        modules, [&](ModuleId id) { return document.layout().laneOf(id).value_or(Lane::cpu()).isGpu(); });
    if (document.machine().gpuCount() > 0 && !allOnGpus) {
        menu->addSeparator();
        for (const MachineLane& each : document.machine().lanes) {
            if (each.lane.isDisk()) continue;
            menu->addAction(
                each.lane.isGpu() ? QObject::tr("Stream to %1 to run").arg(toQt(each.lane.label()))
                                  : QObject::tr("Run on the CPU"),
                &document, [&document, modules, lane = each.lane] { document.runModulesOn(modules, lane); });
        }
    }
    menu->popup(screenPosition);
}

}  // namespace layerlane::ui
