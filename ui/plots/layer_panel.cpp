#include "ui/plots/layer_panel.h"

#include "ui/common/text.h"
#include "ui/plots/expert_plot.h"
#include "ui/plots/layer_plot.h"

namespace layerlane::ui {

struct LayerPanel::Figures {
    /// Null for a prediction.
    const Measurement* run = nullptr;
    Phase phase = Phase::Generation;
    std::vector<LayerSeries> latency;
    std::vector<LayerSeries> memory;

    QString kind() const { return run != nullptr ? QString(run->kindOfFigures()) : tr("predicted"); }
};

LayerPanel::LayerPanel(Document& document, QWidget* parent)
    : PlotPanel(document, parent),
      phase_(addChoice("phase", tr("Phase"), {tr("Per token"), tr("Prompt")})),
      depth_(addChoice("depth", tr("Depth"), {tr("Layers"), tr("Their parts"), tr("Parts of parts")})),
      memoryParts_(
          addChoice("memory-parts", tr("Memory shown"), {tr("With weights"), tr("Without weights")})),
      latency_(named(new LayerPlot(document, tr("Latency"), Unit::Seconds), "latency-plot")),
      memory_(named(new LayerPlot(document, tr("Memory"), Unit::Bytes), "memory-plot")) {
    addPlot(latency_, 1);
    addPlot(memory_, 1);
    if (!document.outline().mixtures().empty() && document.model().whyItCannotRun.empty())
        addPlot(experts_ = named(new ExpertPlot(document), "expert-plot"), 1);
    if (!document.outline().generates()) {
        const QSignalBlocker notTheUsersDoing(phase_);
        phase_->setCurrentIndex(1);
        phase_->hide();
    }
}

QComboBox* LayerPanel::addChoice(const char* name, const QString& meaning, const QStringList& items) {
    auto* choice = named(new QComboBox, name);
    choice->addItems(items);
    choice->setAccessibleName(meaning);
    choice->setToolTip(meaning);
    addControl(choice);
    connect(choice, &QComboBox::currentIndexChanged, this, &LayerPanel::refresh);
    return choice;
}

LayerPanel::Figures LayerPanel::figuresOf(size_t planIndex, const ModuleIds& bars, bool evenIfEarlier) const {
    const Revision::Entry& entry = document().revision().plans[planIndex];
    Figures figures{document().runs().latestOf(entry.id),
                    phase_->currentIndex() == 0 ? Phase::Generation : Phase::Prompt};
    if (figures.run != nullptr && !figures.run->isOf(entry.plan, entry.fused) && !evenIfEarlier)
        figures.run = nullptr;
    const auto fill = [&](const RunProfile& profile, const Layout& layout) {
        if (evenIfEarlier && profile.latestPhase() == Phase::Prompt) figures.phase = Phase::Prompt;
        figures.latency = latencySeries(profile, layout, figures.phase, bars);
        figures.memory = memorySeries(profile, layout, bars);
    };
    if (figures.run != nullptr) {
        fill(figures.run->profile, figures.run->layout);
    } else {
        const Situation& situation = document().situationOf(planIndex);
        fill(predictedProfile(situation.layout, situation.prediction), situation.layout);
        if (!situation.prediction.isKnown()) figures.latency.clear();
    }
    if (memoryParts_->currentIndex() == 1)
        std::erase_if(figures.memory,
                      [](const LayerSeries& part) { return part.kind == LayerSeries::Kind::Weights; });
    return figures;
}

void LayerPanel::refresh() {
    const Revision& revision = document().revision();
    const ModuleIds bars = modulesAtDepth(document().outline(), depth_->currentIndex());
    Figures own = figuresOf(revision.activeIndex, bars, true);
    const QString whyEmpty = own.run != nullptr ? tr("Press Run to measure this") : tr("Nothing to show");
    LayerPlot::Content latency{bars, std::move(own.latency), {}, {}, own.run == nullptr, whyEmpty};
    LayerPlot::Content memory{bars, std::move(own.memory), {}, {}, own.run == nullptr, whyEmpty};
    // A simulated card's times are the CPU's, and have nothing to do with what is predicted for a real one.
    // Until a run ends, its prompt's length is not known.
    // Layers are predicted without drafts.
    const bool isDrafted = own.run != nullptr && own.phase == Phase::Generation && own.run->prediction.drafts;
    if (own.run != nullptr && !own.run->simulated && !isDrafted &&
        (own.run->result || own.phase == Phase::Generation))
        latency.predicted = predictedLatencies(own.run->prediction[own.phase], bars);

    const bool showsChosenPhase = own.phase == Phase::Generation || phase_->currentIndex() == 1;
    for (size_t index = 0; index < revision.plans.size() && showsChosenPhase; ++index) {
        if (index == revision.activeIndex || !document().runs().isOverlaid(revision.plans[index].id))
            continue;
        const Figures other = figuresOf(index, bars, false);
        const std::string name = revision.plans[index].name + ", " + other.kind().toStdString();
        if (!other.latency.empty()) latency.otherPlans[index] = {name, totalsOf(other.latency, bars.size())};
        if (!other.memory.empty()) memory.otherPlans[index] = {name, totalsOf(other.memory, bars.size())};
    }

    setNote(own.run != nullptr && !own.run->isOf(document().plan(), document().isFused())
                ? tr("From before the change: run again")
                : QString());
    const QString ofFirstStep = document().outline().generates() ? tr("of the prompt") : tr("per pass");
    latency_->setCaption(
        tr("%1 (%2)").arg(own.phase == Phase::Prompt ? ofFirstStep : tr("per token"), own.kind()));
    memory_->setCaption(own.run != nullptr ? tr("at its peak (%1)").arg(own.kind())
                                           : tr("without activations (predicted)"));
    latency_->setContent(std::move(latency));
    memory_->setContent(std::move(memory));
    if (experts_ != nullptr) experts_->refresh();
}

}  // namespace layerlane::ui
