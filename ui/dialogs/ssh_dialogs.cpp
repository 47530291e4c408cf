#include "ui/dialogs/ssh_dialogs.h"

#include <QComboBox>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>

#include "ui/dialogs/dialog_parts.h"
#include "ui/state/known_hosts.h"

namespace layerlane::ui {

void askForHost(QWidget& parent, const QString& suggestion,
                const std::function<void(const QString&)>& accepted) {
    QDialog* dialog = makeDialog(parent, QObject::tr("Connect over SSH"));
    auto* host = named(new QComboBox, "host");
    host->setEditable(true);
    host->setInsertPolicy(QComboBox::NoInsert);
    host->setMinimumWidth(host->fontMetrics().height() * 24);
    host->lineEdit()->setPlaceholderText(QObject::tr("A name from your ssh configuration, or user@host"));
    for (const protocol::RemoteEngine& known : knownHosts()) host->addItem(toQt(known.host));
    auto* program = named(new QLineEdit(protocol::RemoteEngine::usualProgram), "program");
    program->setToolTip(
        QObject::tr("layerlane-cli on that computer: its name, if it is on the PATH, or its path"));
    auto* status = new StatusLabel;
    status->setMinimumHeight(status->fontMetrics().lineSpacing() * 3);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    QPushButton* connect = buttons->button(QDialogButtonBox::Ok);
    connect->setText(QObject::tr("Connect"));

    auto* form = new QFormLayout(dialog);
    form->addRow(QObject::tr("&Host"), host);
    form->addRow(QObject::tr("&Engine there"), program);
    form->addRow(status);
    form->addRow(buttons);

    const auto read = [=] {
        return protocol::RemoteEngine{host->currentText().trimmed().toStdString(),
                                      program->text().trimmed().toStdString()};
    };
    const auto check = [=] {
        const bool isSound = status->attempt([&] {
            if (!read().host.empty()) read().sshArguments();
            return QObject::tr(
                       "Models open and run there, through your own ssh. It needs Layerlane %1, the "
                       "command line alone. No password is stored.")
                .arg(LAYERLANE_VERSION);
        });
        connect->setEnabled(isSound && !read().host.empty());
    };
    const auto recall = [=] {
        if (const auto known = findKnownHost(toQt(read().host))) program->setText(toQt(known->program));
        check();
    };
    QObject::connect(host, &QComboBox::currentTextChanged, dialog, recall);
    QObject::connect(program, &QLineEdit::textChanged, dialog, check);
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, [=] {
        const protocol::RemoteEngine engine = read();
        rememberHost(engine);
        dialog->accept();
        accepted(toQt(engine.host));
    });
    if (!suggestion.isEmpty()) host->setCurrentText(suggestion);
    recall();
    dialog->open();
}

std::optional<QString> answerSshPrompt(const QString& prompt, const QString& kind) {
    const bool isNotice = kind == "none";
    const bool isQuestion = kind == "confirm" || prompt.contains("(yes/no");
    QDialog dialog;
    dialog.setWindowTitle(QObject::tr("ssh asks"));
    QLabel* text = plainLabel(prompt.trimmed());
    text->setTextInteractionFlags(Qt::TextSelectableByMouse);
    auto* secret = new QLineEdit;
    secret->setEchoMode(QLineEdit::Password);
    secret->setAccessibleName(prompt);
    auto* buttons = new QDialogButtonBox(isNotice     ? QDialogButtonBox::Close
                                         : isQuestion ? QDialogButtonBox::Yes | QDialogButtonBox::No
                                                      : QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    auto* layout = new QVBoxLayout(&dialog);
    for (QWidget* row : std::initializer_list<QWidget*>{text, secret, buttons}) layout->addWidget(row);
    secret->setVisible(!isNotice && !isQuestion);
    if (QPushButton* no = buttons->button(QDialogButtonBox::No)) no->setFocus();
    QObject::connect(buttons, &QDialogButtonBox::accepted, &dialog, &QDialog::accept);
    QObject::connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
    if (dialog.exec() != QDialog::Accepted) return std::nullopt;
    return isQuestion ? QStringLiteral("yes") : secret->text();
}

}  // namespace layerlane::ui
