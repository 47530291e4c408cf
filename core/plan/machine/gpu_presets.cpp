#include "core/plan/machine/gpu_presets.h"

#include <algorithm>
#include <regex>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/typed_numbers.h"
#include "core/base/units.h"
#include "core/plan/machine/lane.h"

namespace layerlane {
namespace {

/// std::regex recurses for each character, and no card's name is nearly so long.
constexpr size_t longestCardName = 100;

/// What tells one card from another: "4060ti" and 16 for "GeForce RTX 4060 Ti 16 GB".
struct CardName {
    explicit CardName(std::string_view name) {
        static const std::regex memory(R"(\b(\d{1,3}) ?g(i?b)?\b)");
        static const std::regex decoration(R"(nvidia|geforce|tesla|rtx|\bsxm\d?\b|\bhbm\d?e?\b|[-_ ()])");
        model = lowered(withPlainSpaces(name.substr(0, longestCardName)));
        std::ranges::replace(model, '_', ' ');
        if (std::smatch found; std::regex_search(model, found, memory)) {
            gigabytes = parseInteger(found.str(1));
            model = found.prefix().str() + found.suffix().str();
        }
        model = std::regex_replace(model, decoration, "");
    }

    bool means(const DescribedDevice& preset) const {
        if (model != CardName(preset.name).model && model != CardName(preset.preset).model) return false;
        // A server's card keeps up to two of the gigabytes in its name for itself.
        const int64_t kept = gigabytes.value_or(preset.memory / gibibyte) - preset.memory / gibibyte;
        return kept >= 0 && kept <= (preset.preset.starts_with("rtx") ? 0 : 2);
    }

    std::string model;
    std::optional<int64_t> gigabytes;
};

}  // namespace

const DescribedDevice& gpuPresetNamed(std::string_view name) {
    const CardName card(name);
    std::vector<std::string> all;
    std::vector<std::string> meant;
    for (const DescribedDevice& preset : gpuPresets()) {
        all.push_back(preset.preset);
        if (name.size() <= longestCardName && card.means(preset)) meant.push_back(preset.preset);
    }
    if (meant.size() == 1) return *std::ranges::find(gpuPresets(), meant.front(), &DescribedDevice::preset);
    if (!meant.empty())
        throw InputError(concat(inQuotes(trimmed(name)), " is ambiguous. Name ", join(meant, " or "), "."));
    throw InputError(concat(inQuotes(trimmed(name)), " is not a preset. The presets are ", join(all, ", "),
                            "; a machine's file describes any other card by its figures."));
}

std::vector<std::string> gpuPresetsListed(std::string_view list) {
    static const std::regex countFirst(R"((\d{1,2}) ?(?:x|\*|×) ?(.+))", std::regex::icase);
    static const std::regex countLast(R"((.+?) ?(?:x|\*|×) ?(\d{1,2}))", std::regex::icase);
    std::string items(trimmed(list));
    std::ranges::replace_if(items, [](char c) { return c == '+' || c == ';' || c == '\n'; }, ',');
    std::vector<std::string> presets;
    for (const std::string& item : split(items, ',')) {
        std::string name = withPlainSpaces(item);
        int64_t count = 1;
        std::smatch found;
        const bool isShort = name.size() <= longestCardName;
        const bool isFirst = isShort && std::regex_match(name, found, countFirst);
        if (isFirst || (isShort && std::regex_match(name, found, countLast))) {
            count = parseInteger(found.str(isFirst ? 1 : 2)).value_or(0);
            name = found.str(isFirst ? 2 : 1);
        }
        if (count == 0 || std::ssize(presets) + count > Lane::mostGpus)
            throw InputError(
                concat("A list of cards has from 1 to ", Lane::mostGpus, " of each and in all."));
        presets.insert(presets.end(), static_cast<size_t>(count), gpuPresetNamed(name).preset);
    }
    return presets;
}

}  // namespace layerlane
