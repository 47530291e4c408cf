#include "ui/plots/plot_panel.h"

#include <QFileDialog>
#include <QToolButton>

#include "ui/common/labels.h"
#include "ui/plots/plot.h"

namespace layerlane::ui {

PlotPanel::PlotPanel(Document& document, QWidget* parent)
    : QWidget(parent),
      document_(document),
      controls_(new QHBoxLayout),
      plots_(new QHBoxLayout),
      note_(named(new ElidedLabel(QPalette::PlaceholderText), "note")),
      follow_(named(new QCheckBox(tr("Follow")), "follow")),
      exports_(new QMenu(this)) {
    setBackgroundRole(QPalette::Base);
    setAutoFillBackground(true);
    follow_->setChecked(true);
    follow_->setToolTip(tr("Keep up with the run. Clear it to hold the plots still."));
    auto* exporting = named(new QToolButton, "export-plot");
    exporting->setText(tr("Export "));
    exporting->setAutoRaise(true);
    exporting->setPopupMode(QToolButton::InstantPopup);
    exporting->setMenu(exports_);

    controls_->setContentsMargins(8, 4, 4, 0);
    controls_->setSpacing(6);
    controls_->addWidget(note_, 1);
    controls_->addWidget(follow_);
    controls_->addWidget(exporting);
    plots_->setSpacing(4);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addLayout(controls_);
    layout->addLayout(plots_, 1);

    auto* throttle = new Throttle(this, [this] {
        if (follow_->isChecked()) refresh();
    });
    connect(&document.runs(), &RunLog::changed, throttle, &Throttle::soon);
    connect(&document, &Document::planChanged, throttle, &Throttle::now);
    connect(follow_, &QCheckBox::toggled, throttle, &Throttle::now);
}

void PlotPanel::addControl(QWidget* control) {
    controls_->insertWidget(controls_->indexOf(note_), control);
}

void PlotPanel::addPlot(Plot* plot, int stretch) {
    plots_->addWidget(plot, stretch);
    exports_->addSeparator();
    for (const auto& [suffix, format] :
         {std::pair("png", Plot::Format::Png), std::pair("pdf", Plot::Format::Pdf),
          std::pair("csv", Plot::Format::Csv)}) {
        plot->addAction(addExport(tr("%1 as %2…").arg(plot->accessibleName(), QString(suffix).toUpper()),
                                  plot->accessibleName().toLower().replace(' ', '-') + '.' + suffix,
                                  [this, plot, as = format](const QString& file) {
                                      plot->save(file, as, document_.describePlan());
                                  }));
    }
    plot->setContextMenuPolicy(Qt::ActionsContextMenu);
}

QAction* PlotPanel::addExport(const QString& label, const QString& suggestion,
                              const std::function<void(const QString&)>& write) {
    return exports_->addAction(label, this, [=, this] {
        auto* dialog = new QFileDialog(this, tr("Export"));
        dialog->setAttribute(Qt::WA_DeleteOnClose);
        dialog->setAcceptMode(QFileDialog::AcceptSave);
        dialog->setDefaultSuffix(QFileInfo(suggestion).suffix());
        dialog->selectFile(suggestion);
        connect(dialog, &QFileDialog::fileSelected, this, [this, write](const QString& file) {
            try {
                write(file);
            } catch (const std::exception& error) {
                emit failed(QString::fromUtf8(error.what()));
            }
        });
        dialog->open();
    });
}

}  // namespace layerlane::ui
