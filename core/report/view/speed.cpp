#include "core/report/view/speed.h"

#include <cmath>

#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {

Speed Speed::of(const Prediction& prediction) {
    return {prediction.generates, prediction.secondsPerToken(), prediction.prompt.seconds(),
            Pass::ofPrompt(prediction.shape).tokens};
}

std::string Speed::describeRate() const {
    if (!generates) return concat(formatSeconds(secondsPerToken), " per pass");
    const double rate = 1 / std::max(secondsPerToken, 1e-9);
    return concat(rate >= 100 ? concat(std::llround(rate)) : formatNumber(rate), " tokens/s");
}

std::string Speed::describe() const {
    if (!generates || promptSeconds <= 0) return describeRate();
    return concat(describeRate(), ", ", formatWait(promptSeconds), " for a ", promptTokens, "-token prompt");
}

std::string formatWait(double seconds) {
    return seconds < 600 ? formatSeconds(seconds) : concat(std::llround(seconds / 60), " min");
}

}  // namespace layerlane
