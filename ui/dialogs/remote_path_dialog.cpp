#include "ui/dialogs/remote_path_dialog.h"

#include <QDialogButtonBox>
#include <QHeaderView>
#include <QStyle>
#include <QToolButton>
#include <QVBoxLayout>

#include "core/base/error.h"

namespace layerlane::ui {
namespace {

constexpr int isFolderRole = Qt::UserRole;

/// Where each host was last browsed.
QHash<QString, QString>& lastFolders() {
    static QHash<QString, QString> folders;
    return folders;
}

}  // namespace

RemotePathDialog::RemotePathDialog(Workbench& workbench, QString host, Wanted wanted, const QString& title,
                                   QWidget* parent)
    : QDialog(parent),
      workbench_(workbench),
      host_(std::move(host)),
      wanted_(wanted),
      path_(new QLineEdit),
      entries_(new QTreeWidget),
      status_(new StatusLabel) {
    setWindowTitle(tr("%1, on %2").arg(title, host_));
    layOut();

    connect(&workbench, &Workbench::listed, this, &RemotePathDialog::showListing);
    connect(&workbench, &Workbench::failed, this, &QDialog::reject);
    connect(path_, &QLineEdit::returnPressed, this, [this] { browse(path_->text()); });
    connect(entries_, &QTreeWidget::itemSelectionChanged, this,
            [this] { choose_->setEnabled(!choice().isEmpty()); });
    connect(entries_, &QTreeWidget::itemActivated, this,
            [this](const QTreeWidgetItem* item) { browse(pathOf(item->text(0))); });
    connect(choose_, &QPushButton::clicked, this,
            [this] { path_->isModified() ? browse(path_->text()) : choose(choice()); });
    // Once it is showing, so that a failure closes it.
    QTimer::singleShot(0, this, [this] { browse(lastFolders().value(host_)); });
}

QStringList RemotePathDialog::ask(Workbench& workbench, const QString& host, Wanted wanted,
                                  const QString& title, QWidget* parent) {
    RemotePathDialog dialog(workbench, host, wanted, title, parent);
    dialog.exec();
    return dialog.chosen_;
}

void RemotePathDialog::layOut() {
    auto* up = named(new QToolButton, "up");
    up->setIcon(style()->standardIcon(QStyle::SP_FileDialogToParent));
    up->setToolTip(tr("The folder above"));
    up->setAccessibleName(up->toolTip());
    connect(up, &QToolButton::clicked, this, [this] { browse(pathOf("..")); });
    path_->setAccessibleName(tr("Path"));
    entries_->setAccessibleName(tr("Folders and files"));
    entries_->setHeaderLabels({tr("Name"), tr("Size")});
    entries_->setRootIsDecorated(false);
    entries_->setUniformRowHeights(true);
    entries_->header()->setStretchLastSection(false);
    entries_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    if (wanted_ == Wanted::Files) entries_->setSelectionMode(QAbstractItemView::ExtendedSelection);

    // With a default button, Enter would choose the folder that it is meant to open.
    auto* buttons = new QHBoxLayout;
    buttons->addWidget(status_, 1);
    choose_ = new QPushButton(tr("&Choose"));
    choose_->setEnabled(false);
    auto* cancel = new QPushButton(tr("Cancel"));
    connect(cancel, &QPushButton::clicked, this, &QDialog::reject);
    for (QPushButton* button : {choose_, cancel}) {
        button->setAutoDefault(false);
        buttons->addWidget(button);
    }

    auto* address = new QHBoxLayout;
    address->addWidget(path_, 1);
    address->addWidget(up);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(address);
    layout->addWidget(entries_, 1);
    layout->addLayout(buttons);
    resize(QSize(40, 28) * fontMetrics().height());
}

void RemotePathDialog::browse(const QString& path) {
    path_->setModified(false);
    status_->attempt([] { return tr("Reading…"); });
    workbench_.browse(host_, path);
}

void RemotePathDialog::showListing(const protocol::FolderListing& listing) {
    status_->attempt([&] { return listing.problem.empty() ? QString() : throw Error(listing.problem); });
    if (listing.folder.empty()) return;
    folder_ = lastFolders()[host_] = toQt(listing.folder);
    if (!listing.file.empty() && wanted_ != Wanted::Folder) {
        choose({pathOf(toQt(listing.file))});
        return;
    }
    if (!path_->isModified()) path_->setText(folder_);
    entries_->clear();
    const QIcon folderIcon = style()->standardIcon(QStyle::SP_DirIcon);
    const QIcon fileIcon = style()->standardIcon(QStyle::SP_FileIcon);
    for (const auto& [name, isFolder, bytes] : listing.entries) {
        auto* item = new QTreeWidgetItem(entries_, {toQt(name), isFolder ? QString() : bytesText(bytes)});
        item->setIcon(0, isFolder ? folderIcon : fileIcon);
        item->setData(0, isFolderRole, isFolder);
        item->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
        item->setDisabled(!isFolder && wanted_ == Wanted::Folder);
    }
    choose_->setEnabled(!choice().isEmpty());
}

QString RemotePathDialog::pathOf(const QString& name) const {
    return folder_.isEmpty() || folder_.endsWith('/') ? folder_ + name : folder_ + '/' + name;
}

QStringList RemotePathDialog::choice() const {
    QStringList paths;
    for (const QTreeWidgetItem* item : entries_->selectedItems()) {
        if (wanted_ != Wanted::Files || !item->data(0, isFolderRole).toBool()) paths << pathOf(item->text(0));
    }
    if (paths.isEmpty() && wanted_ != Wanted::Files && !folder_.isEmpty()) paths << folder_;
    return paths;
}

void RemotePathDialog::choose(const QStringList& paths) {
    chosen_ = paths;
    accept();
}

}  // namespace layerlane::ui
