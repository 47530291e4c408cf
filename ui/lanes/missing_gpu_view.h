#pragma once

#include <QLabel>
#include <QWidget>

namespace layerlane::ui {

/// Stands where the lane of a card would be that cannot be used, and says why.
class MissingGpuView : public QWidget {
    Q_OBJECT

public:
    explicit MissingGpuView(QWidget* parent = nullptr);

    /// An empty notice hides it.
    void showNotice(const QString& notice);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QLabel* notice_;
};

}  // namespace layerlane::ui
