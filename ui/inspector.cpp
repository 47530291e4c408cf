#include "ui/inspector.h"

#include <algorithm>

#include "core/base/module_path.h"
#include "core/plan/alignment.h"
#include "ui/text.h"
#include "ui/theme.h"

namespace layerlane::ui {
namespace {

QString escaped(const std::string& text) {
    return toQt(text).toHtmlEscaped();
}

QString section(const QString& heading, const QStringList& lines) {
    return QStringLiteral("<p><b>%1</b><br>%2</p>").arg(heading, lines.join("<br>"));
}

}  // namespace

Inspector::Inspector(const Document& document, QWidget* parent) : QTextBrowser(parent), document_(document) {
    setAccessibleName(tr("Inspector"));
    QTextBrowser::document()->setDocumentMargin(8);
    QTextBrowser::document()->setDefaultStyleSheet("p { margin-top: 0; margin-bottom: 8px }");
    connect(&document, &Document::selectionChanged, this, &Inspector::refresh);
    connect(&document, &Document::planChanged, this, &Inspector::refresh);
    refresh();
}

void Inspector::refresh() {
    const ModuleIds& selection = document_.selection();
    if (selection.empty()) {
        setHtml(
            section(escaped(document_.project().model.name()), {escaped(document_.model().describe())}) +
            tr("<p>Drag a module onto a lane to move it. Select one to see its tensors and hooks here.</p>"));
        return;
    }
    const ModuleId id = selection.front();
    const OutlineModule& module = document_.outline()[id];
    QString title = id == rootModule ? tr("The whole model") : escaped(module.path);
    if (selection.size() > 1)
        title = tr("%1, the first of %2 selected").arg(title, QString::number(selection.size()));
    setHtml(section(title, {tr("%1, %2 parameters, %3")
                                .arg(escaped(module.className), toQt(formatCount(module.parameters)),
                                     bytesText(module.bytes))}) +
            tensorSection(id) + hookSection(id));
}

QString Inspector::tensorSection(ModuleId id) const {
    const auto groups = document_.outline().tiedGroups();
    QStringList lines;
    for (const OutlineTensor& tensor : document_.outline()[id].tensors) {
        lines << escaped(
            concat(lastSegment(tensor.name), ": ", tensor.dtype, " ", formatShape(tensor.shape)));
        for (std::vector<std::string> others : groups) {
            if (std::erase(others, tensor.name) > 0)
                lines.last() += tr(", tied to %1").arg(escaped(join(others, ", ")));
        }
    }
    return lines.isEmpty() ? QString() : section(tr("Tensors"), lines);
}

QString Inspector::hookSection(ModuleId id) const {
    const Outline& outline = document_.outline();
    const auto alignments = alignmentsFor(document_.layout());
    QStringList lines;
    if (outline[id].role != ModuleRole::List) lines << tr("profiler: measures each call, while a run lasts");
    if (const auto& own = alignments[id]) lines << tr("alignment: %1").arg(escaped(own->describe()));
    const auto offloading = std::ranges::count_if(outline.subtree(id), [&](ModuleId part) {
        const auto& alignment = alignments[part];
        return part != id && alignment && alignment->offloads();
    });
    if (offloading > 0)
        lines << tr("Modules inside it that fetch their weights for each call: %1").arg(offloading);
    return section(tr("Hooks"), lines.isEmpty() ? QStringList(tr("none")) : lines);
}

}  // namespace layerlane::ui
