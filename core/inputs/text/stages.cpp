#include "core/inputs/text/stages.h"

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

constexpr size_t mostStages = 32;

void appendStageSections(const JsonView& list, const char* key, std::vector<JsonView>& sections) {
    for (const JsonView& element : list.elements()) {
        if (element["type"].text() == "Sequence") {
            appendStageSections(element[key], key, sections);
        } else {
            sections.push_back(element);
        }
        if (sections.size() > mostStages) list.expect(concat("a list of at most ", mostStages, " steps"));
    }
}

}  // namespace

void refuseTokenizerPart(const JsonView& setting) {
    setting.fail(concat("is ", dumpJson(setting.json()), ", which Layerlane does not implement. ",
                        "Give token ids instead of a prompt (--input-ids)."));
}

std::string insertedText(const JsonView& setting) {
    std::string text = setting.text();
    if (text.size() > longestInsertion)
        setting.expect(concat("text of at most ", longestInsertion, " bytes"));
    return text;
}

std::string prependScheme(const JsonView& section) {
    return section["prepend_scheme"].textOr(section["add_prefix_space"].flagOr(true) ? "always" : "never");
}

std::vector<JsonView> stageSections(const JsonView& sequence, const char* key) {
    std::vector<JsonView> sections;
    appendStageSections(sequence[key], key, sections);
    return sections;
}

void requireModestGrowth(size_t before, size_t after) {
    constexpr size_t mostGrowth = 64;
    if (after <= (before + longestInsertion) * mostGrowth) return;
    throw InputError(concat("The tokenizer makes the text more than ", mostGrowth,
                            " times as long, so it is damaged. Download it again."));
}

}  // namespace layerlane
