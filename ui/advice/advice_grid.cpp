#include "ui/advice/advice_grid.h"

#include <QHeaderView>
#include <QPainter>
#include <QStyledItemDelegate>

#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace layerlane::ui {
namespace {

constexpr int tileLines = 6;

class TileDelegate final : public QStyledItemDelegate {
public:
    explicit TileDelegate(AdviceGrid* grid) : QStyledItemDelegate(grid), grid_(grid) {}

    void paint(QPainter* painter, const QStyleOptionViewItem& option,
               const QModelIndex& index) const override {
        const AdviceCell* cell = grid_->cellAt(index.row(), index.column());
        const Residence residence = cell != nullptr ? cell->residence : Residence::DoesNotFit;
        const QColor base = option.palette.color(QPalette::Base);
        const QColor color = residenceColor(residence, option.palette);
        const bool isChosen = option.state.testFlag(QStyle::State_Selected);
        const bool isPointedAt = (option.state & (QStyle::State_MouseOver | QStyle::State_HasFocus)) != 0;
        painter->save();
        painter->fillRect(option.rect, base);
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setPen(isChosen ? QPen(option.palette.color(QPalette::Text), 2)
                                 : QPen(blend(base, color, 0.5F)));
        painter->setBrush(blend(base, color, isPointedAt ? 0.3F : 0.16F));
        painter->drawRoundedRect(QRectF(option.rect).adjusted(2.5, 2.5, -2.5, -2.5), 5, 5);

        const QStringList lines = index.data().toString().split('\n');
        const int height = option.fontMetrics.height() + 2;
        QRect line(option.rect.left() + 10,
                   option.rect.center().y() - static_cast<int>(lines.size()) * height / 2 + 1,
                   option.rect.width() - 18, height);
        for (qsizetype number = 0; number < lines.size(); ++number, line.translate(0, height)) {
            QFont font = option.font;
            font.setBold(number == 0 && residence != Residence::DoesNotFit);
            painter->setFont(font);
            painter->setPen(
                shade(option.palette, number < 2 && residence != Residence::DoesNotFit ? 1 : 0.7F));
            if (number + 1 < lines.size()) {
                painter->drawText(line, Qt::AlignTop,
                                  QFontMetrics(font).elidedText(lines[number], Qt::ElideRight, line.width()));
            } else {
                painter->drawText(line.adjusted(0, 0, 0, height), Qt::TextWordWrap, lines[number]);
            }
        }
        painter->restore();
    }

private:
    const AdviceGrid* grid_;
};

}  // namespace

QColor residenceColor(Residence residence, const QPalette& palette) {
    if (residence == Residence::DoesNotFit) return shade(palette, 0.3F);
    return laneColor(residence == Residence::Gpus   ? Lane::gpu(0)
                     : residence == Residence::Disk ? Lane::disk()
                                                    : Lane::cpu());
}

AdviceGrid::AdviceGrid() {
    setAccessibleName(tr("Advice, by precision and context"));
    setItemDelegate(new TileDelegate(this));
    setEditTriggers(NoEditTriggers);
    setSelectionMode(SingleSelection);
    setTabKeyNavigation(false);
    setShowGrid(false);
    setMouseTracking(true);
    setCornerButtonEnabled(false);
    setVerticalScrollMode(ScrollPerPixel);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Maximum);
    viewport()->setCursor(Qt::PointingHandCursor);
    horizontalHeader()->setSectionResizeMode(QHeaderView::Stretch);
    verticalHeader()->setSectionResizeMode(QHeaderView::Fixed);
    verticalHeader()->setDefaultSectionSize(fontMetrics().height() * tileLines);
    verticalHeader()->setMinimumWidth(fontMetrics().height() * 7);
    verticalHeader()->setDefaultAlignment(Qt::AlignCenter);
    verticalHeader()->setMaximumWidth(fontMetrics().height() * 20);
    for (QHeaderView* header : {horizontalHeader(), verticalHeader()}) {
        header->setSectionsClickable(false);
        header->setHighlightSections(false);
        header->setTextElideMode(Qt::ElideLeft);
    }
}

QSize AdviceGrid::sizeHint() const {
    return {0, horizontalHeader()->sizeHint().height() + verticalHeader()->length() + 2 * frameWidth()};
}

void AdviceGrid::layOut(const QStringList& rows, const std::vector<int64_t>& contexts) {
    cells_.clear();
    clear();
    setRowCount(static_cast<int>(rows.size()));
    setColumnCount(static_cast<int>(contexts.size()));
    setVerticalHeaderLabels(rows);
    QStringList columns;
    for (const int64_t context : contexts) columns << tr("%1 of context").arg(toQt(formatContext(context)));
    setHorizontalHeaderLabels(columns);
    for (int row = 0; row < rowCount(); ++row) {
        for (int column = 0; column < columnCount(); ++column)
            setItem(row, column, new QTableWidgetItem(QStringLiteral("…")));
    }
    updateGeometry();
}

void AdviceGrid::fill(int row, int column, const AdviceCell& cell) {
    cells_[{row, column}] = cell;
    QStringList lines{toQt(cell.describeRate())};
    if (cell.residence != Residence::DoesNotFit)
        lines.front() += ", " + toQt(std::string(describeResidence(cell.residence)));
    if (cell.speed && cell.speed->generates)
        lines << tr("first token in %1").arg(toQt(formatWait(cell.speed->promptSeconds)));
    if (cell.speed) lines << tr("limited by %1").arg(toQt(cell.bottleneck));
    item(row, column)->setText(lines.join('\n'));
    item(row, column)->setToolTip(plainToolTip(toQt(cell.describe())));
}

const AdviceCell* AdviceGrid::cellAt(int row, int column) const {
    const auto found = cells_.find({row, column});
    return found == cells_.end() ? nullptr : &found->second;
}

}  // namespace layerlane::ui
