#include "ui/dialogs/draft_dialog.h"

#include <QDialogButtonBox>
#include <QPushButton>
#include <QVBoxLayout>

#include "ui/dialogs/dialog_parts.h"
#include "ui/dialogs/folder_field.h"

namespace layerlane::ui {

void askForDraft(QWidget& parent, Workbench& workbench) {
    QDialog* dialog = makeDialog(parent, QObject::tr("Choose a draft"));
    auto* place = new QLineEdit(toQt(workbench.document()->reference().draft.location));
    place->setAccessibleName(QObject::tr("Draft"));
    place->setPlaceholderText(QObject::tr("A model's folder, GGUF file or Hub id"));
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    auto* layout = new QVBoxLayout(dialog);
    layout->addWidget(
        plainLabel(QObject::tr("A much smaller model with the same tokenizer guesses the next tokens.\n"
                               "It gets its own place in the tree and the lanes.")));
    layout->addLayout(withFolderButton(place, workbench, QObject::tr("Choose the draft's folder")));
    layout->addWidget(buttons);

    const auto check = [=] {
        buttons->button(QDialogButtonBox::Ok)->setEnabled(!place->text().trimmed().isEmpty());
    };
    check();
    QObject::connect(place, &QLineEdit::textChanged, dialog, check);
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, [=, &workbench] {
        workbench.chooseDraft(place->text().trimmed());
        dialog->accept();
    });
    dialog->open();
}

}  // namespace layerlane::ui
