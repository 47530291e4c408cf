#include "core/report/profile/draft_report.h"

#include "core/base/enum_names.h"

namespace layerlane {

DraftReport& DraftReport::operator+=(const DraftReport& other) {
    source = std::max(source, other.source);
    guessed += other.guessed;
    accepted += other.accepted;
    draftSteps += other.draftSteps;
    return *this;
}

Json DraftReport::toJson() const {
    return {{"source", nameOf(source)},
            {"guessed", guessed},
            {"accepted", accepted},
            {"draft_steps", draftSteps}};
}

DraftReport DraftReport::fromJson(const JsonView& view) {
    return {enumNamed<DraftSource>(draftSourceNames, view["source"].textOr("")).value_or(DraftSource::None),
            view["guessed"].integerOr(0), view["accepted"].integerOr(0), view["draft_steps"].integerOr(0)};
}

}  // namespace layerlane
