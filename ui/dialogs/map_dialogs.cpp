#include "ui/dialogs/map_dialogs.h"

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFontDatabase>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QVBoxLayout>

#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/plan/exchange/device_map.h"
#include "core/plan/exchange/export_plan.h"
#include "ui/common/text.h"
#include "ui/dialogs/dialog_parts.h"
#include "ui/state/edits.h"

namespace layerlane::ui {
namespace {

QPlainTextEdit* makeCodeBox(const QString& name) {
    auto* box = new QPlainTextEdit;
    box->setAccessibleName(name);
    box->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    box->setTabChangesFocus(true);
    box->setMinimumSize(box->fontMetrics().averageCharWidth() * 80, box->fontMetrics().height() * 16);
    return box;
}

void stack(QDialog& dialog, std::initializer_list<QWidget*> rows) {
    auto* layout = new QVBoxLayout(&dialog);
    for (QWidget* row : rows) layout->addWidget(row);
}

QString describeImport(const Plan& plan, const Document& document) {
    const Fit fit(Layout(document.outline(), plan), document.machine(), document.workload().plannedShape());
    QStringList shares;
    for (const auto& [lane, use] : fit.lanes()) {
        if (use.weights > 0)
            shares << QObject::tr("%1 on %2").arg(bytesText(use.weights), toQt(lane.label()));
    }
    return QObject::tr("This puts %1. %2")
        .arg(shares.join(", "), fit.fits() ? QObject::tr("It fits.") : toQt(fit.describeShortfall()));
}

}  // namespace

void askForDeviceMap(QWidget& parent, Document& document) {
    QDialog* dialog = makeDialog(parent, QObject::tr("Import a device map"));
    QPlainTextEdit* text = makeCodeBox(QObject::tr("Device map"));
    text->setPlaceholderText(QObject::tr("Paste JSON, or what print(model.hf_device_map) shows"));
    auto* status = new StatusLabel;
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    QPushButton* accept = buttons->button(QDialogButtonBox::Ok);
    accept->setText(QObject::tr("Import"));
    accept->setEnabled(false);
    stack(*dialog, {text, status, buttons});

    const auto read = [text, &document] {
        return readDeviceMap(text->toPlainText().toStdString(), "The map", document.outline());
    };
    QObject::connect(text, &QPlainTextEdit::textChanged, dialog, [=, &document] {
        accept->setEnabled(status->attempt([&] { return describeImport(read(), document); }));
    });
    QObject::connect(buttons->addButton(QObject::tr("Open a file…"), QDialogButtonBox::ActionRole),
                     &QPushButton::clicked, dialog, [=] {
                         const QString file =
                             QFileDialog::getOpenFileName(dialog, QObject::tr("Open a device map"));
                         QString contents;
                         const auto load = [&] {
                             contents = toQt(readTextFile(toPath(file)));
                             return QString();
                         };
                         if (!file.isEmpty() && status->attempt(load)) text->setPlainText(contents);
                     });
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, [=, &document] {
        edits::importPlan(document, read());
        dialog->accept();
    });
    QObject::connect(&document, &QObject::destroyed, dialog, &QDialog::reject);
    dialog->open();
}

void showExport(QWidget& parent, Document& document, PlanFormat first) {
    QDialog* dialog = makeDialog(parent, QObject::tr("Export the plan"));
    auto* format = new QComboBox;
    format->setAccessibleName(QObject::tr("Format"));
    // In the order of PlanFormat, each with a name for its file.
    format->addItem(QObject::tr("Device map for accelerate and transformers"), "device_map.json");
    format->addItem(QObject::tr("Python that loads the model"), "load_model.py");
    format->addItem(QObject::tr("Arguments for llama.cpp"), "arguments.txt");
    format->addItem(QObject::tr("Table of modules (CSV)"), "plan.csv");
    format->addItem(QObject::tr("Arguments for llama-quantize, to make these precisions"), "arguments.txt");
    format->setCurrentIndex(static_cast<int>(first));
    QPlainTextEdit* text = makeCodeBox(QObject::tr("Export"));
    text->setReadOnly(true);
    QLabel* notes = plainLabel();
    notes->setObjectName("notes");
    notes->setWordWrap(true);
    auto* status = new StatusLabel;
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
    stack(*dialog, {format, text, notes, status, buttons});

    const auto exported = [format, &document] {
        return exportPlan(static_cast<PlanFormat>(format->currentIndex()),
                          {document.layout(), document.machine(), document.workload(), document.reference(),
                           document.model().dtype, document.model().adapter, document.model().origin,
                           document.model().format, document.model().draftBlocks});
    };
    QPushButton* replan = buttons->addButton(QObject::tr("Plan for llama.cpp"), QDialogButtonBox::ResetRole);
    replan->setAutoDefault(false);
    replan->setToolTip(
        QObject::tr("Place the model by llama.cpp's own use of memory, moving experts off the cards first"));
    const auto refresh = [=] {
        replan->setVisible(static_cast<PlanFormat>(format->currentIndex()) == PlanFormat::LlamaCpp);
        ExportedPlan result;
        status->attempt([&] {
            result = exported();
            return QString();
        });
        text->setPlainText(toQt(result.text));
        notes->setText(toQt(printable(join(result.notes, "\n"))));
        notes->setVisible(!result.notes.empty());
    };
    QObject::connect(format, &QComboBox::currentIndexChanged, dialog, refresh);
    QObject::connect(replan, &QPushButton::clicked, dialog, [=, &document] {
        edits::placeAutomatically(document, Strategy::LlamaCpp, false);
        refresh();
    });
    QObject::connect(buttons->addButton(QObject::tr("Copy"), QDialogButtonBox::ActionRole),
                     &QPushButton::clicked, dialog, [=] {
                         QApplication::clipboard()->setText(text->toPlainText());
                         status->attempt([] { return QObject::tr("Copied."); });
                     });
    QObject::connect(buttons->addButton(QObject::tr("Save…"), QDialogButtonBox::ActionRole),
                     &QPushButton::clicked, dialog, [=] {
                         const QString file = QFileDialog::getSaveFileName(
                             dialog, QObject::tr("Save the export"), format->currentData().toString());
                         if (file.isEmpty()) return;
                         status->attempt([&] {
                             writeTextFile(toPath(file), exported().text);
                             return QObject::tr("Saved %1").arg(file);
                         });
                     });
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    QObject::connect(&document, &QObject::destroyed, dialog, &QDialog::reject);
    refresh();
    dialog->open();
}

}  // namespace layerlane::ui
