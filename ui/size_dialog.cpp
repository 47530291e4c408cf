#include "ui/size_dialog.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QLineEdit>
#include <QPushButton>
#include <QVBoxLayout>

#include "core/base/error.h"
#include "ui/text.h"
#include "ui/theme.h"

namespace layerlane::ui {

void askForSize(QWidget& parent, const QString& title, const QString& question, int64_t suggestion,
                const std::function<void(int64_t)>& accepted) {
    auto* dialog = new QDialog(&parent);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(title);
    auto* size = new QLineEdit;
    size->setAccessibleName(question);
    QLabel* reading = mutedLabel();
    reading->setWordWrap(true);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    auto* layout = new QVBoxLayout(dialog);
    for (QWidget* row : std::initializer_list<QWidget*>{plainLabel(question), size, reading, buttons})
        layout->addWidget(row);

    QObject::connect(size, &QLineEdit::textChanged, dialog, [=](const QString& text) {
        bool valid = true;
        try {
            reading->setText(QObject::tr("Read as %1").arg(bytesText(parseSize(text.toStdString()))));
        } catch (const InputError& error) {
            reading->setText(QString::fromUtf8(error.what()));
            valid = false;
        }
        buttons->button(QDialogButtonBox::Ok)->setEnabled(valid);
    });
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, [=] {
        dialog->accept();
        accepted(parseSize(size->text().toStdString()));
    });
    size->setText(bytesText(suggestion));
    size->selectAll();
    dialog->open();
}

}  // namespace layerlane::ui
