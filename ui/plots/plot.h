#pragma once

#include <qcustomplot.h>

#include <string>

#include "ui/plots/legend.h"

namespace layerlane::ui {

enum class Unit : uint8_t { Seconds, Bytes, Loss };

QString inUnit(double value, Unit unit);
QSharedPointer<QCPAxisTicker> tickerFor(Unit unit);

/// What all plots share: the theme, a legend, tooltips, zooming along the horizontal axis, and export.
class Plot : public QCustomPlot {
    Q_OBJECT

public:
    enum class Format : uint8_t { Png, Pdf, Csv };

    explicit Plot(const QString& title, QWidget* parent = nullptr);

    /// A picture is on white in either theme, with `subject` under its title. Throws Error, leaving any old
    /// file whole.
    void save(const QString& file, Format format, const QString& subject = {});
    /// Follows the title, and says what the figures are.
    void setCaption(const QString& caption);
    const Legend& key() const { return *key_; }
    /// Plain text; empty if there is nothing there.
    virtual QString describeAt(const QPoint& position) const = 0;

signals:
    /// By the user.
    void zoomed();

protected:
    /// All that there is to see along the horizontal axis.
    virtual QCPRange extent() const = 0;
    /// The least that may be shown.
    virtual double narrowest() const = 0;
    virtual void clickAt(const QPoint& /*position*/) {}
    virtual std::string toCsv() const = 0;
    /// Draws the data anew, for another theme, size or zoom.
    virtual void rebuild() = 0;

    void setKey(std::vector<Legend::Entry> entries) { key_->setEntries(std::move(entries)); }
    /// Shown instead of the axes, unless it is empty.
    void setPlaceholder(const QString& text);
    /// Keeps the vertical axis still unless the data outgrows it, or shrinks well within it.
    void fitHeight(double tallest);

    bool event(QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;

private:
    QByteArray draw(Format format);
    void applyPalette();
    void zoomBy(double factor, double anchor);
    void zoomTo(const QCPRange& range);

    QCPTextElement* heading_;
    Legend* key_;
    QCPItemText* placeholder_;
    QPoint pressedAt_;
    QCPRange rangeAtPress_;
    bool hasDragged_ = false;
};

}  // namespace layerlane::ui
