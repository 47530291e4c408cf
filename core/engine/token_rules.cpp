#include "core/engine/token_rules.h"

#include <ATen/ATen.h>

#include <cmath>

#include "core/checkpoint/model_folder.h"

namespace layerlane {
namespace {

std::vector<std::vector<int64_t>> readOpening(const JsonView& settings, const JsonView& forced,
                                              int64_t lastId) {
    std::vector<int64_t> languages;
    for (const JsonView& language : settings["lang_to_id"].members())
        languages.push_back(language.integer(0, lastId));
    std::vector<std::vector<int64_t>> opening;
    for (const JsonView& entry : forced.elements()) {
        const std::vector<JsonView> pair = entry.elements();
        if (pair.size() != 2 || pair[0].integer() != std::ssize(opening) + 1)
            entry.expect("the next position and its token");
        if (pair[1]) {
            opening.push_back({pair[1].integer(0, lastId)});
        } else if (!languages.empty()) {
            opening.push_back(languages);
        }
    }
    if (opening.empty() && !languages.empty()) opening.push_back(languages);
    if (const JsonView plain = settings["no_timestamps_token_id"]) {
        const std::vector<int64_t> last{plain.integer(0, lastId)};
        if (opening.empty() || opening.back() != last) opening.push_back(last);
    }
    return opening;
}

/// Small models keep the full one's lists, which reach past their vocabulary.
std::vector<int64_t> readSuppressed(const JsonView& list, int64_t lastId) {
    std::vector<int64_t> ids = list ? list.integers() : std::vector<int64_t>();
    std::erase_if(ids, [&](int64_t id) { return id > lastId; });
    return ids;
}

}  // namespace

TokenRules TokenRules::of(const OpenModel& model) {
    if (model.summary().task != Task::Transcribe) return {};
    const std::filesystem::path file = model.folder() / model_file::generationConfig;
    const Json own = isFile(file) ? readConfigJson(InputFile(file)) : Json();
    const JsonView settings = own.is_null() ? model.config() : JsonView(own, utf8(file));
    const int64_t lastId = model.summary().vocabulary - 1;
    const char* forced = "forced_decoder_ids";
    return {readOpening(settings, settings[forced] ? settings[forced] : model.config()[forced], lastId),
            readSuppressed(settings["suppress_tokens"], lastId),
            readSuppressed(settings["begin_suppress_tokens"], lastId)};
}

at::Tensor TokenRules::apply(const at::Tensor& logits, int64_t index) const {
    if (index < std::ssize(opening)) {
        const at::Tensor allowed = at::tensor(opening[index], at::kLong);
        return at::full_like(logits, -INFINITY).index_copy_(1, allowed, logits.index_select(1, allowed));
    }
    std::vector<int64_t> barred = suppressed;
    if (index == std::ssize(opening))
        barred.insert(barred.end(), suppressedFirst.begin(), suppressedFirst.end());
    return barred.empty() ? logits : logits.index_fill(1, at::tensor(barred, at::kLong), -INFINITY);
}

}  // namespace layerlane
