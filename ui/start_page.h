#pragma once

#include <QLabel>
#include <QWidget>

namespace layerlane::ui {

class StartPage : public QWidget {
    Q_OBJECT

public:
    explicit StartPage(QWidget* parent = nullptr);

    /// Empty for this computer.
    void showHost(const QString& host);

signals:
    void hostWanted();
    void folderWanted();
    void fileWanted();
    /// A Hub id, a recent item, or the demo.
    void chosen(const QString& model);

private:
    QLayout* makeButtons();
    QLayout* makeHubRow();
    QLayout* makeHostRow();
    QWidget* makeList(const QString& title, const QStringList& models);

    QLabel* host_;
    /// This computer's Hub cache; null if that is empty.
    QWidget* cached_ = nullptr;
};

}  // namespace layerlane::ui
