#pragma once

#include <QFrame>
#include <QLabel>
#include <QPushButton>

#include <functional>

namespace layerlane::ui {

/// A message across the top of the window, which stays until dismissed and blocks nothing.
class Banner : public QFrame {
    Q_OBJECT

public:
    enum class Tone : uint8_t { Good, Warning, Problem };

    explicit Banner(QWidget* parent = nullptr);

    /// Adds to what is showing, so that one message cannot hide another.
    void post(Tone tone, const QString& text);
    /// Offers a button that mends what the latest message describes.
    void offer(const QString& label, std::function<void()> remedy);
    void dismiss();

    QString text() const { return messages_.join('\n'); }

private:
    QLabel* label_;
    QPushButton* remedyButton_;
    std::function<void()> remedy_;
    QStringList messages_;
    Tone tone_ = Tone::Good;
};

}  // namespace layerlane::ui
