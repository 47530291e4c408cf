#include "ui/dialogs/adapter_dialog.h"

#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QRadioButton>

#include "ui/common/text.h"
#include "ui/dialogs/dialog_parts.h"
#include "ui/dialogs/folder_field.h"

namespace layerlane::ui {

void askForAdapter(QWidget& parent, Workbench& workbench) {
    using Kind = AdapterChoice::Kind;
    const AdapterChoice current = workbench.document()->reference().adapter;
    QDialog* dialog = makeDialog(parent, QObject::tr("Choose an adapter"));
    auto* place = new QLineEdit(toQt(current.location));
    place->setAccessibleName(QObject::tr("Adapter"));
    place->setPlaceholderText(QObject::tr("A LoRA adapter's folder or Hub id"));
    auto* chosen = new QRadioButton(QObject::tr("&This one"));
    auto* own = new QRadioButton(QObject::tr("The one in the &model's folder, if there is one"));
    auto* none = new QRadioButton(QObject::tr("&None"));
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);

    auto* form = new QFormLayout(dialog);
    form->addRow(chosen, withFolderButton(place, workbench, QObject::tr("Choose the adapter's folder")));
    form->addRow(own);
    form->addRow(none);
    form->addRow(buttons);
    (current.kind == Kind::Own ? own : current.kind == Kind::None ? none : chosen)->setChecked(true);

    const auto check = [=] {
        buttons->button(QDialogButtonBox::Ok)
            ->setEnabled(!chosen->isChecked() || !place->text().trimmed().isEmpty());
    };
    QObject::connect(chosen, &QRadioButton::toggled, dialog, check);
    QObject::connect(place, &QLineEdit::textChanged, dialog, [=] {
        chosen->setChecked(true);
        check();
    });
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, [=, &workbench] {
        workbench.chooseAdapter(chosen->isChecked() ? place->text().trimmed()
                                : none->isChecked() ? QStringLiteral("none")
                                                    : QString());
        dialog->accept();
    });
    place->setFocus();
    dialog->open();
}

}  // namespace layerlane::ui
