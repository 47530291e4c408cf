#include "core/report/view/precision_offers.h"

#include "core/base/strings.h"
#include "core/plan/stored_summary.h"

namespace layerlane {
namespace {

PrecisionOffer offerOf(Precision precision, const Layout& layout, const std::vector<ModuleId>& modules) {
    const Outline& outline = layout.outline();
    StoredSummary stored;
    bool isChosen = true;
    for (const ModuleId id : modules) {
        for (ModuleId part = id; part < outline[id].end; ++part) {
            if (outline[part].tensors.empty()) continue;
            Placement placement = layout[part];
            isChosen = isChosen && placement.precision == precision;
            placement.precision = precision;
            stored.add(outline[part], placement);
        }
    }
    const std::string name = typeName(precision);
    const std::string types = stored.briefTypes();
    return {precision,
            precision == Precision::Model ? types + ", the model's own"
            : types == name               ? name
                                          : concat(name, " (gives ", types, ")"),
            stored.bytes(), isChosen};
}

}  // namespace

std::vector<PrecisionOffer> precisionOffers(const Layout& layout, const std::vector<ModuleId>& modules) {
    std::vector<PrecisionOffer> offers;
    for (const Precision precision : allPrecisions) {
        PrecisionOffer offer = offerOf(precision, layout, modules);
        if (offers.empty() || offer.bytes < offers.front().bytes) offers.push_back(std::move(offer));
    }
    return offers;
}

}  // namespace layerlane
