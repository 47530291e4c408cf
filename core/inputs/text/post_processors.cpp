#include "core/base/strings.h"
#include "core/inputs/text/stages.h"

namespace layerlane {
namespace {

PostProcessor templateProcessor(const JsonView& section) {
    constexpr size_t mostTokens = 1024;
    std::vector<int64_t> before;
    std::vector<int64_t> after;
    std::vector<int64_t>* side = &before;
    for (const JsonView& item : section["single"].elements()) {
        if (const JsonView special = item["SpecialToken"]) {
            const auto ids = section["special_tokens"][special["id"].text()]["ids"].integers();
            side->insert(side->end(), ids.begin(), ids.end());
            if (side->size() > mostTokens)
                section["single"].expect(concat("at most ", mostTokens, " tokens"));
        } else {
            side = &after;
        }
    }
    return framing(before, after);
}

int64_t idOfFramingToken(const JsonView& setting) {
    const std::vector<JsonView> pair = setting.elements();
    if (pair.size() != 2) setting.expect("a token and its id");
    return pair[1].integer();
}

}  // namespace

PostProcessor framing(const std::vector<int64_t>& before, const std::vector<int64_t>& after) {
    return [before, after](std::vector<int64_t>& ids) {
        ids.insert(ids.begin(), before.begin(), before.end());
        ids.insert(ids.end(), after.begin(), after.end());
    };
}

PostProcessor makePostProcessor(const JsonView& section) {
    const std::string type = section ? section["type"].text() : "Sequence";
    if (type == "Sequence") return stageSequence(section, "processors", &makePostProcessor);
    if (type == "ByteLevel") return [](std::vector<int64_t>&) {};  // It only adjusts offsets.
    if (type == "TemplateProcessing") return templateProcessor(section);
    if (type == "BertProcessing" || type == "RobertaProcessing")
        return framing({idOfFramingToken(section["cls"])}, {idOfFramingToken(section["sep"])});
    refuseTokenizerPart(section["type"]);
}

}  // namespace layerlane
