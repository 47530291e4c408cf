#include "ui/dialogs/size_dialog.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QLineEdit>
#include <QPushButton>
#include <QVBoxLayout>

#include "core/base/typed_numbers.h"
#include "ui/common/text.h"
#include "ui/dialogs/dialog_parts.h"

namespace layerlane::ui {

void askForSize(QWidget& parent, const QString& title, const QString& question, int64_t suggestion,
                const std::function<void(int64_t)>& accepted) {
    QDialog* dialog = makeDialog(parent, title);
    auto* size = new QLineEdit;
    size->setAccessibleName(question);
    auto* reading = new StatusLabel;
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    auto* layout = new QVBoxLayout(dialog);
    for (QWidget* row : std::initializer_list<QWidget*>{plainLabel(question), size, reading, buttons})
        layout->addWidget(row);

    QObject::connect(size, &QLineEdit::textChanged, dialog, [=](const QString& text) {
        buttons->button(QDialogButtonBox::Ok)->setEnabled(reading->attempt([&] {
            return QObject::tr("Read as %1").arg(bytesText(parseMemory(text.toStdString())));
        }));
    });
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, [=] {
        dialog->accept();
        accepted(parseMemory(size->text().toStdString()));
    });
    size->setText(bytesText(suggestion));
    size->selectAll();
    dialog->open();
}

}  // namespace layerlane::ui
