#include "ui/plots/plot.h"

#include <QBuffer>
#include <QPdfWriter>
#include <QToolTip>

#include <algorithm>
#include <cmath>

#include "core/plan/quality/losses.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace layerlane::ui {
namespace {

/// Round numbers in one unit, which for bytes is binary, with as many digits as tell them apart.
class UnitTicker final : public QCPAxisTicker {
public:
    explicit UnitTicker(Unit unit) : unit_(unit) { setTickCount(4); }

protected:
    double getTickStep(const QCPRange& range) override {
        const bool isBytes = unit_ == Unit::Bytes;
        const QStringList names =
            isBytes ? QStringList{"B", "KiB", "MiB", "GiB", "TiB"} : QStringList{"µs", "ms", "s"};
        const double base = isBytes ? 1024 : 1000;
        qsizetype index = 0;
        for (scale_ = isBytes ? 1 : 1e-6; index + 1 < names.size() && range.upper >= scale_ * base; ++index)
            scale_ *= base;
        name_ = names[index];
        return QCPAxisTicker::getTickStep(range * (1 / scale_)) * scale_;
    }

    QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/,
                         int /*precision*/) override {
        return tick == 0 ? QStringLiteral("0")
                         : QStringLiteral("%1 %2").arg(tick / scale_, 0, 'g', 10).arg(name_);
    }

private:
    Unit unit_;
    double scale_ = 1;
    QString name_;
};

}  // namespace

QString inUnit(double value, Unit unit) {
    if (unit == Unit::Loss) return toQt(formatLoss(value));
    return unit == Unit::Seconds ? secondsText(value) : bytesText(std::llround(value));
}

QSharedPointer<QCPAxisTicker> tickerFor(Unit unit) {
    if (unit == Unit::Loss) return QSharedPointer<QCPAxisTicker>::create();
    return QSharedPointer<UnitTicker>::create(unit);
}

Plot::Plot(const QString& title, QWidget* parent)
    : QCustomPlot(parent),
      heading_(new QCPTextElement(this, title)),
      key_(new Legend(this)),
      placeholder_(new QCPItemText(this)) {
    setAccessibleName(title);
    setAccessibleDescription(
        tr("The wheel or + and − zoom, dragging or the arrows pan, and a double click or 0 shows all."));
    setFocusPolicy(Qt::StrongFocus);
    setMinimumSize(fontMetrics().height() * 12, fontMetrics().height() * 7);
    QFont small = font();
    small.setPointSizeF(small.pointSizeF() * 0.9);
    for (QCPAxis* axis : {xAxis, yAxis}) {
        axis->setTickLabelFont(small);
        axis->setSubTicks(false);
        axis->setTickLength(0);
        axis->setPadding(4);
        axis->grid()->setZeroLinePen(Qt::NoPen);
    }
    yAxis->setBasePen(Qt::NoPen);
    axisRect()->setMinimumMargins({8, 8, 12, 4});

    QFont bold = font();
    bold.setBold(true);
    heading_->setFont(bold);
    heading_->setTextFlags(Qt::AlignLeft | Qt::AlignVCenter);
    heading_->setMargins({8, 5, 0, 1});
    plotLayout()->setRowSpacing(0);
    for (QCPLayoutElement* element : std::initializer_list<QCPLayoutElement*>{key_, heading_}) {
        plotLayout()->insertRow(0);
        plotLayout()->addElement(0, 0, element);
    }

    placeholder_->position->setType(QCPItemPosition::ptAxisRectRatio);
    placeholder_->position->setCoords(0.5, 0.5);
    placeholder_->setFont(font());
    placeholder_->setTextAlignment(Qt::AlignCenter);
    applyPalette();
}

void Plot::applyPalette() {
    const QColor text = palette().color(QPalette::Text);
    setBackground(palette().color(QPalette::Base));
    xAxis->setBasePen(shade(palette(), 0.4F));
    for (QCPAxis* axis : {xAxis, yAxis}) {
        axis->setTickLabelColor(text);
        axis->grid()->setPen(shade(palette(), 0.1F));
    }
    heading_->setTextColor(text);
    placeholder_->setColor(mutedText(palette()));
}

void Plot::setCaption(const QString& caption) {
    heading_->setText(caption.isEmpty() ? accessibleName() : accessibleName() + ' ' + caption);
}

void Plot::setPlaceholder(const QString& text) {
    placeholder_->setText(text);
    placeholder_->setVisible(!text.isEmpty());
    for (QCPAxis* axis : {xAxis, yAxis}) axis->setVisible(text.isEmpty());
}

void Plot::fitHeight(double tallest) {
    if (tallest > 0 && (tallest > yAxis->range().upper || tallest < 0.7 * yAxis->range().upper))
        yAxis->setRange(0, 1.1 * tallest);
}

void Plot::save(const QString& file, Format format, const QString& subject) {
    if (format == Format::Csv) return writeTextFile(toPath(file), toCsv());
    const QString title = heading_->text();
    if (!subject.isEmpty())
        heading_->setText(title + '\n' + fontMetrics().elidedText(subject, Qt::ElideMiddle, width() * 3 / 4));
    setPalette(lightPalette());
    const QByteArray picture = draw(format);
    heading_->setText(title);
    setPalette({});
    replot(rpQueuedReplot);
    writeTextFile(toPath(file), picture.toStdString());
}

QByteArray Plot::draw(Format format) {
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    if (format == Format::Png) {
        toPixmap(width(), height(), 2).save(&bytes, "PNG");
    } else {
        // QCustomPlot's own export reports no failure to write.
        QPdfWriter writer(&bytes);
        writer.setTitle(accessibleName());
        writer.setResolution(logicalDpiX());
        writer.setPageSize(
            QPageSize(QSizeF(size()) / logicalDpiX(), QPageSize::Inch, {}, QPageSize::ExactMatch));
        writer.setPageMargins({});
        QCPPainter painter(&writer);
        painter.setMode(QCPPainter::pmVectorized);
        toPainter(&painter, width(), height());
    }
    return bytes.data();
}

void Plot::zoomTo(const QCPRange& range) {
    const QCPRange whole = extent();
    if (whole.size() <= 0) return;
    xAxis->setRange(range.bounded(whole.lower, whole.upper));
    emit zoomed();
    rebuild();
}

void Plot::zoomBy(double factor, double anchor) {
    const QCPRange range = xAxis->range();
    factor = std::max(factor, std::min(narrowest() / range.size(), 1.0));
    zoomTo((range - anchor) * factor + anchor);
}

bool Plot::event(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) {
        applyPalette();
        rebuild();
    }
    if (const auto* help = dynamic_cast<const QHelpEvent*>(event)) {
        const QString text =
            axisRect()->rect().contains(help->pos()) ? describeAt(help->pos()) : accessibleDescription();
        QToolTip::showText(help->globalPos(), text.isEmpty() ? QString() : plainToolTip(text), this);
        return true;
    }
    return QCustomPlot::event(event);
}

void Plot::resizeEvent(QResizeEvent* event) {
    QCustomPlot::resizeEvent(event);
    rebuild();
}

void Plot::wheelEvent(QWheelEvent* event) {
    zoomBy(std::pow(0.75, event->angleDelta().y() / 120.0), xAxis->pixelToCoord(event->position().x()));
}

void Plot::keyPressEvent(QKeyEvent* event) {
    const QCPRange range = xAxis->range();
    const int key = event->key();
    if (key == Qt::Key_Plus || key == Qt::Key_Equal || key == Qt::Key_Minus) {
        zoomBy(key == Qt::Key_Minus ? 2 : 0.5, range.center());
    } else if (key == Qt::Key_Left || key == Qt::Key_Right) {
        zoomTo(range + range.size() * (key == Qt::Key_Left ? -0.25 : 0.25));
    } else if (key == Qt::Key_0) {
        zoomTo(extent());
    } else {
        QCustomPlot::keyPressEvent(event);
    }
}

void Plot::mousePressEvent(QMouseEvent* event) {
    pressedAt_ = event->pos();
    rangeAtPress_ = xAxis->range();
    hasDragged_ = false;
}

void Plot::mouseMoveEvent(QMouseEvent* event) {
    if (!event->buttons().testFlag(Qt::LeftButton)) return;
    const int moved = event->pos().x() - pressedAt_.x();
    hasDragged_ = hasDragged_ || std::abs(moved) >= QApplication::startDragDistance();
    if (hasDragged_) zoomTo(rangeAtPress_ - moved * rangeAtPress_.size() / axisRect()->width());
}

void Plot::mouseReleaseEvent(QMouseEvent* event) {
    if (event->button() == Qt::LeftButton && !hasDragged_) clickAt(event->pos());
}

void Plot::mouseDoubleClickEvent(QMouseEvent* event) {
    zoomTo(extent());
    mousePressEvent(event);
    hasDragged_ = true;
}

}  // namespace layerlane::ui
