#include "ui/lanes/lane_board.h"

#include <QScrollArea>

#include <set>

#include "ui/common/icons.h"
#include "ui/common/theme.h"
#include "ui/common/throttle.h"

namespace layerlane::ui {
namespace {

/// What parts two computers' lanes, besides the usual spacing.
constexpr int groupGap = 8;

}  // namespace

LaneBoard::LaneBoard(Document& document, const Advisor& advisor, QWidget* parent)
    : QWidget(parent),
      document_(document),
      advisor_(advisor),
      row_(new QHBoxLayout),
      warning_(iconLabel(problemIcon(true))),
      fits_(named(headingLabel({}), "fits")),
      room_(named(new ElidedLabel, "room")),
      predicted_(named(new ElidedLabel, "predicted")),
      measured_(named(new ElidedLabel, "measured")) {
    auto* lanes = new QWidget;
    lanes->setLayout(row_);
    row_->setContentsMargins({});
    row_->addWidget(missingGpu_, 1);
    auto* scroll = new QScrollArea;
    scroll->setFrameShape(QFrame::NoFrame);
    scroll->setFocusPolicy(Qt::NoFocus);
    scroll->setWidgetResizable(true);
    scroll->setWidget(lanes);
    scroll->setMinimumHeight(fontMetrics().height() * 9);

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 2);
    layout->setSpacing(1);
    layout->addWidget(scroll, 1);
    layout->addLayout(makeVerdictLine());
    layout->addWidget(predicted_);
    layout->addWidget(measured_);

    connect(&document, &Document::planChanged, this, &LaneBoard::refreshLanes);
    connect(&advisor, &Advisor::changed, this, &LaneBoard::refreshVerdict);
    connect(&document.runs(), &RunLog::changed, new Throttle(measured_, [this] { refreshSpeed(); }),
            &Throttle::soon);
    refreshLanes();
}

QLayout* LaneBoard::makeVerdictLine() {
    auto* line = new QHBoxLayout;
    line->setSpacing(4);
    line->addWidget(warning_);
    line->addWidget(fits_);
    line->addWidget(room_, 1);
    for (const auto& [color, text] :
         {std::pair(cacheColor(), tr("KV cache")), std::pair(workingColor(), tr("working memory"))}) {
        line->addSpacing(6);
        line->addWidget(iconLabel(swatchIcon(color)));
        line->addWidget(mutedLabel(text));
    }
    return line;
}

void LaneBoard::refreshLanes() {
    const auto& lanes = document_.fit().lanes();
    std::erase_if(views_, [&](const auto& entry) {
        if (lanes.contains(entry.first)) return false;
        // Later, because a drag from this very lane may be what emptied it.
        groups_.at(entry.first.host()).lanes->removeWidget(entry.second);
        entry.second->hide();
        entry.second->deleteLater();
        return true;
    });
    const std::vector<Card> cards = foldCards(document_.outline(), cardsOf(document_.layout()));
    missingGpu_->showNotice(toQt(document_.machine().gpuNotice));
    refreshGroups();
    std::map<Host, int> positions;
    for (const auto& [lane, use] : lanes) {
        const int position = positions[lane.host()]++;
        LaneView*& view = views_[lane];
        if (view == nullptr) {
            view = new LaneView(document_, lane);
            groups_.at(lane.host()).lanes->insertWidget(position, view, 1);
            connect(view, &LaneView::widthWanted, this, [this, wanted = lane] {
                widened_.removeAll(wanted);
                widened_.prepend(wanted);
                shareWidth();
            });
        }
        view->refresh(cards);
    }
    shareWidth();
    refreshVerdict();
    refreshSpeed();
}

void LaneBoard::refreshGroups() {
    std::set<Host> hosts;
    for (const auto& [lane, use] : document_.fit().lanes()) hosts.insert(lane.host());
    std::erase_if(groups_, [&](const auto& entry) {
        if (hosts.contains(entry.first)) return false;
        delete entry.second.name;
        delete entry.second.whole;
        return true;
    });
    const Machine& machine = document_.machine();
    const std::string obstacle = hosts.size() > 1 ? whyOnOneHost(document_.outline()) : "";
    for (int position = 1; const Host host : hosts) {
        const auto [entry, isNew] = groups_.try_emplace(host);
        const Group& group = entry->second;
        if (isNew) {
            row_->insertLayout(position, group.whole, 1);
            group.whole->setSpacing(2);
            group.whole->setContentsMargins(host.isHere() ? 0 : groupGap, 0, 0, 0);
            group.name->setObjectName("computer-" + toQt(host.name()));
            group.whole->addWidget(group.name);
            group.whole->addLayout(group.lanes, 1);
            group.lanes->setSpacing(row_->spacing());
        }
        ++position;
        const QString state = !obstacle.empty()              ? tr("not used. %1").arg(toQt(obstacle))
                              : machine.links.contains(host) ? toQt(machine.linkTo(host).describe())
                                                             : tr("not connected");
        group.name->setText(host.isHere() ? tr("This computer") : tr("%1: %2").arg(toQt(host.name()), state));
        group.name->setVisible(hosts.size() > 1);
    }
}

void LaneBoard::resizeEvent(QResizeEvent* event) {
    QWidget::resizeEvent(event);
    shareWidth();
}

void LaneBoard::shareWidth() {
    const auto count = static_cast<int>(views_.size());
    const int wide = LaneView::leastWidth(fontMetrics());
    const int line = fontMetrics().height();
    const int room = width() - (missingGpu_->isHidden() ? 0 : wide + row_->spacing()) -
                     (count - 1) * row_->spacing() - (static_cast<int>(groups_.size()) - 1) * groupGap;
    const int narrow = std::clamp((room - wide) / std::max(count - 1, 1), line * 3 / 2, line * 7 / 2);
    const int wideOnes =
        room >= count * wide ? count : std::max((room - count * narrow) / (wide - narrow), 1);

    const auto isEmpty = [this](Lane lane) { return document_.fit().lanes().at(lane).weights == 0; };
    std::vector<Lane> byClaim;
    byClaim.reserve(views_.size());
    for (const auto& [lane, view] : views_) byClaim.push_back(lane);
    // The first card, the CPU and the disk tell most about a plan.
    std::ranges::sort(byClaim, {}, [&](Lane lane) {
        const qsizetype turn = widened_.contains(lane) ? widened_.indexOf(lane) : widened_.size();
        const bool isFirst = lane == views_.lower_bound(Lane::gpu(0).on(lane.host()))->first;
        return std::tuple(turn, isEmpty(lane), lane.isGpu() && !isFirst, lane.on({}), lane);
    });
    std::map<Host, int> stretches;
    for (int rank = 0; rank < count; ++rank) {
        const Lane lane = byClaim[rank];
        LaneView* view = views_.at(lane);
        const int stretch = isEmpty(lane) ? 1 : 3;
        view->setNarrow(rank < wideOnes ? 0 : narrow);
        groups_.at(lane.host()).lanes->setStretchFactor(view, stretch);
        stretches[lane.host()] += rank < wideOnes ? stretch : 0;
    }
    for (const auto& [host, stretch] : stretches) row_->setStretchFactor(groups_.at(host).whole, stretch);
}

void LaneBoard::refreshVerdict() {
    const Fit& fit = document_.fit();
    const int64_t context = document_.situation().workload.context;
    const bool isTooLong = document_.sampleNeed().isPastLimit();
    warning_->setVisible(!fit.fits() || isTooLong);
    fits_->setText(fit.fits() && !isTooLong ? tr("Fits") : tr("Does not fit:"));
    const QString input = context > document_.workload().context ? tr("the sample's %L1 tokens").arg(context)
                                                                 : tr("a context of %L1 tokens").arg(context);
    QString text = fit.fits() ? input : toQt(fit.describeShortfall());
    const int64_t longest = advisor_.isCurrent() ? advisor_.advice().longestContext : 0;
    if (fit.fits() && longest > context) text += tr(", with room for %L1").arg(longest);
    if (isTooLong) text = tr("the sample is past the model's limit of %L1 tokens").arg(context);
    if (fit.fits() && readsPictures(document_.model().task))
        text = tr("a batch of %L1").arg(document_.workload().batch);
    if (fit.fits() && document_.model().task == Task::RunGraph) text = tr("its sample input");
    if (fit.fits() && !document_.outline().gaps().memory.empty()) {
        fits_->setText(tr("Its weights fit,"));
        text = tr("but it is not known whether a run does");
    }
    room_->setText(text);
}

void LaneBoard::refreshSpeed() {
    const Prediction& prediction = document_.prediction();
    if (prediction.isKnown()) {
        predicted_->setText(
            (prediction.drafts ? tr("Predicted with drafts: %1. Limited by %2")
                               : tr("Predicted: %1. Limited by %2"))
                .arg(toQt(Speed::of(prediction).describe()), toQt(prediction.token.limit.describe())));
        predicted_->setToolTip(plainToolTip(
            tr("Predicted %1:\n%2")
                .arg(toQt(prediction.describeBasis()), toQt(prediction.describe()).replace("; ", ";\n")) +
            (prediction.unsourcedCards.empty() ? "" : "\n" + toQt(prediction.describeUnsourced()))));
    } else {
        predicted_->setText(tr("Its speed cannot be predicted"));
        predicted_->setToolTip(plainToolTip(toQt(prediction.whyUnknown)));
    }

    const Measurement* run = document_.measurement();
    measured_->setVisible(run != nullptr || document_.model().whyItCannotRun.empty());
    const bool isCurrent = document_.currentMeasurement() != nullptr;
    measured_->setForegroundRole(isCurrent ? QPalette::WindowText : QPalette::PlaceholderText);
    if (run == nullptr) {
        const QString hint =
            document_.converses() ? tr("Send a message to measure it") : tr("Press Run to measure it");
        measured_->setText(document_.model().whyItCannotRun.empty() ? hint : QString());
        return;
    }
    QStringList figures;
    if (const auto token = run->secondsPerToken())
        figures << toQt(Speed{prediction.generates, *token}.describeRate());
    const auto& result = run->result;
    if (result && result->prefillSeconds > 0 && prediction.generates) {
        const QString time = secondsText(result->prefillSeconds);
        figures
            << (result->cachedTokens > 0
                    ? tr("%1 to read %L2 tokens").arg(time).arg(result->promptTokens - result->cachedTokens)
                    : tr("%1 for the %2").arg(time, toQt(result->describeInput())));
    }
    if (result && result->networkShare > 0)
        figures << tr("%1% of each token on the network").arg(toQt(formatNumber(100 * result->networkShare)));
    QString kind = run->simulated ? tr("Simulated") : tr("Measured");
    if (!result) kind = tr("%1 so far").arg(kind);
    if (!isCurrent) kind = tr("%1 before the change").arg(kind);
    measured_->setText(figures.isEmpty() ? QString() : tr("%1: %2").arg(kind, figures.join(", ")));
}

}  // namespace layerlane::ui
