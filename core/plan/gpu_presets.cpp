#include "core/plan/gpu_presets.h"

#include <algorithm>
#include <regex>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/typed_numbers.h"
#include "core/base/units.h"
#include "core/plan/lane.h"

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

std::span<const DescribedDevice> gpuPresets() {
    // The 16-bit rate is the tensor cores', dense and summing in float32. The link is PCIe's, in one
    // direction. Cards before Ampere have no tensor cores for bfloat16, and so only their float32 rate for
    // it.
    static const std::vector<DescribedDevice> presets = {
        {"rtx-2060", "RTX 2060", 6 * gibibyte, 336, 6.5, 25.8, 15.8, 6.5},
        {"rtx-2070", "RTX 2070", 8 * gibibyte, 448, 7.5, 29.9, 15.8, 7.5},
        {"rtx-2080", "RTX 2080", 8 * gibibyte, 448, 10.1, 40.3, 15.8, 10.1},
        {"rtx-2080-ti", "RTX 2080 Ti", 11 * gibibyte, 616, 13.4, 53.8, 15.8, 13.4},
        {"rtx-3060", "RTX 3060", 12 * gibibyte, 360, 12.7, 25.5, 31.5},
        {"rtx-3080", "RTX 3080", 10 * gibibyte, 760, 29.8, 59.5, 31.5},
        {"rtx-3090", "RTX 3090", 24 * gibibyte, 936, 35.6, 71, 31.5},
        {"rtx-4060", "RTX 4060", 8 * gibibyte, 272, 15.1, 30.2, 15.8},
        {"rtx-4060-ti", "RTX 4060 Ti", 16 * gibibyte, 288, 22.1, 44.1, 15.8},
        {"rtx-4070", "RTX 4070", 12 * gibibyte, 504, 29.1, 58.3, 31.5},
        {"rtx-4080", "RTX 4080", 16 * gibibyte, 717, 48.7, 97.5, 31.5},
        {"rtx-4090", "RTX 4090", 24 * gibibyte, 1008, 82.6, 165.2, 31.5},
        {"rtx-5090", "RTX 5090", 32 * gibibyte, 1792, 104.8, 209.5, 63},
        {"t4", "T4", 15 * gibibyte, 320, 8.1, 65, 15.8, 8.1},
        {"v100-16", "V100 16 GB", 16 * gibibyte, 900, 15.7, 125, 15.8, 15.7},
        {"v100-32", "V100 32 GB", 32 * gibibyte, 900, 15.7, 125, 15.8, 15.7},
        {"l4", "L4", 22 * gibibyte, 300, 30.3, 121, 31.5},
        {"a100-40", "A100 40 GB", 40 * gibibyte, 1555, 19.5, 312, 31.5},
        {"a100-80", "A100 80 GB", 80 * gibibyte, 2039, 19.5, 312, 31.5},
        {"h100", "H100 SXM", 79 * gibibyte, 3350, 67, 989, 63},
    };
    return presets;
}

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
