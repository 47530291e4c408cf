#include "ui/dialogs/ssh_dialogs.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>

#include "core/base/error.h"
#include "ui/dialogs/dialog_parts.h"
#include "ui/state/known_hosts.h"

namespace layerlane::ui {
namespace {

/// What both dialogs ask for: a host, and the engine there.
class HostDialog final : public QDialog {
public:
    HostDialog(QWidget& parent, const QString& title, const QString& verb) : QDialog(&parent) {
        setAttribute(Qt::WA_DeleteOnClose);
        setWindowTitle(title);
        host_->setEditable(true);
        host_->setInsertPolicy(QComboBox::NoInsert);
        host_->setMinimumWidth(fontMetrics().height() * 24);
        host_->lineEdit()->setPlaceholderText(
            QObject::tr("A name from your ssh configuration, or user@host"));
        for (const protocol::RemoteEngine& known : knownHosts()) host_->addItem(toQt(known.host));
        program_->setToolTip(
            QObject::tr("layerlane-cli on that computer: its name, if it is on the PATH, or its path"));
        status_->setMinimumHeight(fontMetrics().lineSpacing() * 3);
        buttons_->button(QDialogButtonBox::Ok)->setText(verb);
        form_->addRow(QObject::tr("&Host"), host_);
        form_->addRow(QObject::tr("&Engine there"), program_);
        connect(buttons_, &QDialogButtonBox::rejected, this, &QDialog::reject);
        connect(buttons_, &QDialogButtonBox::accepted, this, &QDialog::accept);
    }

    QFormLayout& form() const { return *form_; }
    QComboBox* hostField() const { return host_; }
    protocol::RemoteEngine engine() const {
        return {host_->currentText().trimmed().toStdString(), program_->text().trimmed().toStdString()};
    }

    /// `explain` gives the text that is shown while the fields are sound, or throws.
    void ask(const QString& suggestion, std::function<QString()> explain) {
        explain_ = std::move(explain);
        form_->addRow(status_);
        form_->addRow(buttons_);
        connect(host_, &QComboBox::currentTextChanged, this, &HostDialog::recall);
        connect(program_, &QLineEdit::textChanged, this, &HostDialog::check);
        if (!suggestion.isEmpty()) host_->setCurrentText(suggestion);
        recall();
        open();
    }

    void check() {
        const bool isSound = status_->attempt([this] {
            if (!engine().host.empty()) engine().sshArguments();
            return explain_();
        });
        buttons_->button(QDialogButtonBox::Ok)->setEnabled(isSound && !engine().host.empty());
    }

private:
    void recall() {
        if (const auto known = findKnownHost(toQt(engine().host))) program_->setText(toQt(known->program));
        check();
    }

    QFormLayout* form_ = new QFormLayout(this);
    QComboBox* host_ = named(new QComboBox, "host");
    QLineEdit* program_ = named(new QLineEdit(protocol::RemoteEngine::usualProgram), "program");
    StatusLabel* status_ = new StatusLabel;
    QDialogButtonBox* buttons_ = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    std::function<QString()> explain_ = [] { return QString(); };
};

}  // namespace

void askForHost(QWidget& parent, const QString& suggestion,
                const std::function<void(const QString&)>& accepted) {
    auto* dialog = new HostDialog(parent, QObject::tr("Connect over SSH"), QObject::tr("Connect"));
    QObject::connect(dialog, &QDialog::accepted, dialog, [=] {
        rememberHost(dialog->engine());
        accepted(toQt(dialog->engine().host));
    });
    dialog->ask(suggestion, [] {
        return QObject::tr(
                   "Models open and run there, through your own ssh. It needs Layerlane %1, the command line "
                   "alone. No password is stored.")
            .arg(LAYERLANE_VERSION);
    });
}

void askForComputer(QWidget& parent, const AddedHost& suggestion, const std::string& obstacle,
                    const std::function<void(const AddedHost&)>& accepted) {
    auto* dialog = new HostDialog(parent, QObject::tr("Add a computer"), QObject::tr("Add"));
    auto* path = named(new QLineEdit(toQt(suggestion.modelPath)), "model-path");
    path->setPlaceholderText(QObject::tr("Found in its Hub cache, or else sent once"));
    auto* direct = named(new QCheckBox(QObject::tr("&Direct link, for a network that I trust")), "direct");
    dialog->form().addRow(QObject::tr("&Model there"), path);
    dialog->form().addRow(QString(), direct);
    const auto recallLink = [=] {
        const std::optional<Host> host = Host::named(dialog->engine().host);
        direct->setChecked(host && accessTo(*host).value_or(AddedHost::Access()).isDirect);
    };
    QObject::connect(dialog->hostField(), &QComboBox::currentTextChanged, dialog, recallLink);
    QObject::connect(direct, &QCheckBox::toggled, dialog, &HostDialog::check);
    QObject::connect(dialog, &QDialog::accepted, dialog, [=] {
        const AddedHost::Access access{dialog->engine().program, direct->isChecked()};
        const Host host = AddedHost::parse(dialog->engine().host).host;
        rememberAccess(host, access);
        accepted({host, path->text().trimmed().toStdString(), access});
    });
    recallLink();
    dialog->ask(toQt(suggestion.host.name()), [=] {
        if (!obstacle.empty()) throw InputError(obstacle);
        if (!dialog->engine().host.empty()) AddedHost::parse(dialog->engine().host);
        if (direct->isChecked())
            return QObject::tr(
                "A direct link is not encrypted. Anyone on the network can read and change the prompts, "
                "activations and weights that cross it.");
        return QObject::tr(
                   "Its GPUs, CPU and disk become lanes for whole blocks. Everything goes through your own "
                   "ssh. It needs Linux and Layerlane %1, the command line alone.")
            .arg(LAYERLANE_VERSION);
    });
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
