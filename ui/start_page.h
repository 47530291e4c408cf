#pragma once

#include <QWidget>

namespace layerlane::ui {

class StartPage : public QWidget {
    Q_OBJECT

public:
    explicit StartPage(QWidget* parent = nullptr);

signals:
    void folderWanted();
    void fileWanted();
    /// A Hub id, a recent item, or the demo.
    void chosen(const QString& model);

private:
    QLayout* makeButtons();
    QLayout* makeHubRow();
    QLayout* makeList(const QString& title, const QStringList& models);
};

}  // namespace layerlane::ui
