#include "core/generation/reply/stop_filter.h"

#include "core/generation/reply/partial_text.h"

namespace layerlane {

StopFilter::StopFilter(std::vector<std::string> stops) : stops_(std::move(stops)) {
    std::erase(stops_, "");
}

std::string StopFilter::push(std::string_view text) {
    if (hasStopped_) return "";
    held_ += text;
    // The one that ends first counts, so that it does not matter how the text is cut into tokens.
    std::pair endAndStart{std::string::npos, std::string::npos};
    size_t unsure = 0;
    for (const std::string& stop : stops_) {
        if (const size_t at = held_.find(stop); at != std::string::npos)
            endAndStart = std::min(endAndStart, std::pair{at + stop.size(), at});
        unsure = std::max(unsure, unfinishedMarkerBytes(held_, stop));
    }
    hasStopped_ = endAndStart.second != std::string::npos;
    if (hasStopped_) return flush().substr(0, endAndStart.second);
    std::string released = held_.substr(0, held_.size() - unsure);
    held_.erase(0, released.size());
    return released;
}

}  // namespace layerlane
