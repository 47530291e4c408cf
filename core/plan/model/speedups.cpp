#include "core/plan/model/speedups.h"

#include "core/base/enum_names.h"

namespace layerlane {

void Speedups::addTo(Json& object) const {
    if (pack != PackChoice::Auto) object["pack"] = packChoiceNames.at(static_cast<size_t>(pack));
    if (draft != DraftChoice::Auto) object["draft"] = draftChoiceNames.at(static_cast<size_t>(draft));
    if (!cachesExperts) object["expert_cache"] = false;
}

Speedups Speedups::fromJson(const JsonView& object) {
    const auto pack = enumNamed<PackChoice>(packChoiceNames, object["pack"].textOr("auto"));
    if (!pack) object["pack"].expect("auto, off or all");
    const auto draft = enumNamed<DraftChoice>(draftChoiceNames, object["draft"].textOr("auto"));
    if (!draft) object["draft"].expect("auto, off, lookup or self");
    return {*pack, *draft, object["expert_cache"].flagOr(true)};
}

}  // namespace layerlane
