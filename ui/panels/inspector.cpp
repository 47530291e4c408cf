#include "ui/panels/inspector.h"

#include <QPainter>
#include <QScrollBar>

#include <algorithm>
#include <cmath>

#include "core/base/encoding_layout.h"
#include "core/base/module_path.h"
#include "core/plan/alignment.h"
#include "core/plan/stored_form.h"
#include "core/plan/stored_summary.h"
#include "core/report/view/module_search.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace layerlane::ui {
namespace {

constexpr int mostTensorsListed = 24;

QString escaped(const std::string& text) {
    return toQt(text).toHtmlEscaped();
}

QString section(const QString& heading, const QStringList& lines) {
    return lines.isEmpty() ? QString()
                           : QStringLiteral("<p><b>%1</b><br>%2</p>").arg(heading, lines.join("<br>"));
}

/// The name travels as hex, so that no name can break out of it.
QString link(const char* action, const std::string& name, const QString& html) {
    return QStringLiteral("<a href='%1:x%2'>%3</a>")
        .arg(action, QByteArray::fromStdString(name).toHex(), html);
}

/// On a square-root scale, so that the tails can be seen.
QImage histogramOf(const std::vector<int64_t>& counts, const QSize& size, const QWidget& view) {
    QImage image(size * view.devicePixelRatio(), QImage::Format_ARGB32_Premultiplied);
    image.fill(shade(view.palette(), 0.06F));
    QPainter painter(&image);
    const double width = image.width() / static_cast<double>(counts.size());
    const auto most = static_cast<double>(std::max<int64_t>(*std::ranges::max_element(counts), 1));
    for (size_t bin = 0; bin < counts.size(); ++bin) {
        const double height = std::ceil(std::sqrt(static_cast<double>(counts[bin]) / most) * image.height());
        painter.fillRect(QRectF(static_cast<double>(bin) * width, image.height() - height, width - 1, height),
                         laneColor(Lane::cpu()));
    }
    return image;
}

}  // namespace

Inspector::Inspector(Workbench& workbench, Document& document, QWidget* parent)
    : QTextBrowser(parent), workbench_(workbench), document_(document) {
    setAccessibleName(tr("Inspector"));
    setOpenLinks(false);
    QTextBrowser::document()->setDocumentMargin(6);
    QTextBrowser::document()->setDefaultStyleSheet("p { margin-top: 0; margin-bottom: 6px }");
    connect(this, &QTextBrowser::anchorClicked, this, &Inspector::follow, Qt::QueuedConnection);
    connect(&document, &Document::selectionChanged, this, [this] {
        refresh();
        verticalScrollBar()->setValue(0);
    });
    connect(&document, &Document::planChanged, this, &Inspector::refresh);
    connect(&document.runs(), &RunLog::shapesArrived, this, &Inspector::refresh);
    connect(&workbench, &Workbench::busyChanged, this, &Inspector::refresh);
    connect(&workbench, &Workbench::inspected, this, [this](const TensorStatistics& statistics) {
        statistics_[statistics.name] = statistics;
        refresh();
    });
    refresh();
}

void Inspector::changeEvent(QEvent* event) {
    QTextBrowser::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) refresh();
}

void Inspector::follow(const QUrl& link) {
    const QByteArray name = QByteArray::fromHex(link.path().mid(1).toLatin1());
    if (link.scheme() == "measure") workbench_.inspect(QString::fromUtf8(name));
    if (link.scheme() == "select")
        document_.select({document_.outline().find(name.toStdString()).value_or(rootModule)});
}

QString Inspector::muted(const QString& html) const {
    return QStringLiteral("<span style='color:%1'>%2</span>").arg(mutedText(palette()).name(), html);
}

void Inspector::refresh() {
    const ModuleIds& selection = document_.selection();
    QString html = nonFiniteSection();
    if (selection.empty()) {
        html += modelSection();
    } else {
        const ModuleId id = selection.front();
        const OutlineModule& module = document_.outline()[id];
        QString title = id == rootModule ? tr("The whole model") : escaped(module.path);
        if (selection.size() > 1)
            title = tr("%1, the first of %2 selected").arg(title, QString::number(selection.size()));
        const StoredSummary stored(document_.layout(), id);
        QString size = bytesText(stored.bytes());
        if (module.holdsTensors) size = tr("%1 as %2").arg(size, escaped(join(stored.types(), ", ")));
        html += section(title,
                        {tr("%1, %2 parameters, %3")
                             .arg(escaped(module.className), toQt(formatCount(module.parameters)), size)}) +
                callSection(id) + tensorSection(id) + hookSection(id);
    }
    const int scrolled = verticalScrollBar()->value();
    setHtml(html);
    verticalScrollBar()->setValue(scrolled);
}

QString Inspector::modelSection() const {
    const ModelSummary& model = document_.model();
    const auto lines = [](const std::vector<std::string>& texts) {
        QStringList all;
        for (const std::string& text : texts) all << escaped(text);
        return all;
    };
    QStringList command;
    if (!model.torchExportCommand.empty()) {
        for (const std::string& line : {"pip install " + model.torchExportPackages, model.torchExportCommand})
            command << "<code style='white-space: pre-wrap'>" + escaped(line) + "</code>";
    }
    QStringList facts{escaped(model.describe())};
    if (!model.outline.dormantParts().empty()) facts << escaped(model.describeDormantParts());
    return section(escaped(document_.reference().name()), facts) +
           section(tr("To run it, export it in a Python environment"), command) +
           section(tr("Takes"), lines(model.inputs)) +
           tr("<p>Each lane is a place for weights. Drag a module onto one to move it there%1.</p>")
               .arg(model.whyItCannotRun.empty() ? tr(", and press Run to measure the plan") : QString()) +
           section(tr("Not known"), lines(model.unknowns)) +
           muted(tr("Select a module to see its tensors here."));
}

QString Inspector::nonFiniteSection() const {
    const Measurement* run = document_.measurement();
    if (run == nullptr || !run->result || !run->result->firstNonFinite) return {};
    const std::string& path = *run->result->firstNonFinite;
    return tr("<p><b style='color:%1'>NaN or infinity</b> first came out of %2.</p>")
        .arg(problemColor().name(), link("select", path, escaped(describePath(path))));
}

QString Inspector::callSection(ModuleId id) const {
    const Measurement* run = document_.measurement();
    const QString first = generates(document_.model().task) ? tr("prompt") : tr("pass");
    QStringList lines;
    for (const Phase phase : {Phase::Prompt, Phase::Generation}) {
        if (run == nullptr || !run->shapes.contains({id, phase})) continue;
        const CallShapes& call = run->shapes.at({id, phase});
        lines << tr("%1 %2 → %3")
                     .arg(muted(phase == Phase::Prompt ? first : tr("token")), escaped(call.input),
                          escaped(call.output));
    }
    return section(tr("In and out, in the last run"), lines);
}

QString Inspector::tensorSection(ModuleId id) {
    const Outline& outline = document_.outline();
    QStringList lines;
    size_t unlisted = 0;
    for (ModuleId part = id; part < outline[id].end; ++part) {
        for (size_t index = 0; index < outline[part].tensors.size(); ++index) {
            if (lines.size() < mostTensorsListed) {
                lines << tensorLines(id, part, index);
            } else {
                ++unlisted;
            }
        }
    }
    if (unlisted > 0) lines << muted(tr("and %L1 more").arg(unlisted));
    return section(tr("Tensors"), lines);
}

QString Inspector::tensorLines(ModuleId shown, ModuleId owner, size_t index) {
    const Outline& outline = document_.outline();
    const OutlineTensor& tensor = outline[owner].tensors[index];
    const std::string prefix = outline[shown].path + '.';
    const std::string name = tensor.name.substr(tensor.name.starts_with(prefix) ? prefix.size() : 0);
    QString html = escaped(concat(name, ": ", tensor.encoding ? nameOf(tensor.encoding) : tensor.dtype, " ",
                                  formatShape(tensor.shape)));
    if (const StoredForm form(outline[owner], tensor, document_.layout()[owner]); form.isReduced())
        html += tr(", stored as %1").arg(escaped(typeName(form.encoding, tensor.dtype)));
    if (tensor.isTied)
        html += tr(", tied to %1").arg(escaped(join(tiedTo(outline.tiedGroups(), outline[owner]), ", ")));

    const QString shard = document_.shardOf(owner, index);
    if (shard.isEmpty()) return html;
    html += "<br>&nbsp;&nbsp;&nbsp;" + muted(tr("in %1").arg(shard.toHtmlEscaped()));
    if (const auto known = statistics_.find(tensor.name); known != statistics_.end())
        return html + statisticsLines(known->second);
    return workbench_.isBusy() ? html : html + " · " + link("measure", tensor.name, tr("statistics"));
}

QString Inspector::statisticsLines(const TensorStatistics& statistics) {
    const auto number = [](double value) { return toQt(formatNumber(value)); };
    QString html = "<br>&nbsp;&nbsp;&nbsp;";
    if (statistics.finite > 0)
        html += tr("min %1, max %2, mean %3; ")
                    .arg(number(statistics.least), number(statistics.most), number(statistics.mean));
    const QString faults =
        tr("%L1&nbsp;NaN, %L2&nbsp;infinite").arg(statistics.notANumber).arg(statistics.infinite);
    html += statistics.notANumber + statistics.infinite > 0
                ? QStringLiteral("<b style='color:%1'>%2</b>").arg(problemColor().name(), faults)
                : faults;
    if (statistics.histogram.empty()) return html;

    const QSize size(static_cast<int>(statistics.histogram.size()) * 5, fontMetrics().height() * 5 / 2);
    const QString source = "histogram:" + QByteArray::fromStdString(statistics.name).toHex();
    QTextBrowser::document()->addResource(QTextDocument::ImageResource, source,
                                          histogramOf(statistics.histogram, size, *this));
    return html + QStringLiteral("<br>&nbsp;&nbsp;&nbsp;<img src='%1' width='%2' height='%3'>")
                      .arg(source)
                      .arg(size.width())
                      .arg(size.height());
}

QString Inspector::hookSection(ModuleId id) const {
    const Outline& outline = document_.outline();
    if (outline[id].isDormant)
        return section(
            tr("Not loaded"),
            {tr("Text does not need it, so its weights stay in the checkpoint under every plan.")});
    const auto alignments = alignmentsFor(document_.layout());
    QStringList lines;
    if (outline[id].role != ModuleRole::List) lines << tr("profiler: measures each call, while a run lasts");
    if (const auto& own = alignments[id]) lines << tr("alignment: %1").arg(escaped(own->describe()));
    const auto offloading = std::ranges::count_if(outline.subtree(id), [&](ModuleId part) {
        const auto& alignment = alignments[part];
        return part != id && alignment && alignment->offloads() && !outline[part].isDormant;
    });
    if (offloading > 0)
        lines << tr("Modules inside it that fetch their weights for each call: %1").arg(offloading);
    return section(tr("Hooks"), lines);
}

}  // namespace layerlane::ui
