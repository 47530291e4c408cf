#pragma once

#include <QHBoxLayout>
#include <QLabel>
#include <QPushButton>

#include <functional>

namespace layerlane::ui {

/// A message across the top of the window, which stays until dismissed and blocks nothing.
class Banner : public QWidget {
    Q_OBJECT

public:
    enum class Tone : uint8_t { Good, Warning, Problem };

    explicit Banner(QWidget* parent = nullptr);

    /// Adds to what is showing, so that one message cannot hide another.
    void post(Tone tone, const QString& text);
    /// Adds a button that dismisses the banner and then acts.
    void offer(const QString& label, const std::function<void()>& action);
    void dismiss();

    QString text() const { return messages_.join('\n'); }

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QLabel* icon_;
    QLabel* label_;
    QHBoxLayout* offers_;
    QStringList messages_;
    Tone tone_ = Tone::Good;
};

}  // namespace layerlane::ui
