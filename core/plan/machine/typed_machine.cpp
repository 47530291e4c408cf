#include <regex>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/typed_numbers.h"
#include "core/base/units.h"
#include "core/plan/machine/gpu_presets.h"
#include "core/plan/machine/part_presets.h"

namespace layerlane {
namespace {

/// std::regex recurses for each character.
constexpr size_t longestDescription = 1000;

bool namesCards(const std::string& text) {
    try {
        return !gpuPresetsListed(text).empty();
    } catch (const InputError&) {
        return false;
    }
}

class PartReader {
public:
    void add(const std::string& item) {
        static const std::regex sized(R"((\d{1,4}) ?(g|t)(?:i?b)?(?: (?:of )?(.*?) ?(?:ram|memory)?)?)",
                                      std::regex::icase);
        std::smatch found;
        if (addPart(item) || addComputers(item)) return;
        if (!std::regex_match(item, found, sized)) return cards_.push_back(item);
        const std::string kind = found.str(3);
        // "A 3060 with 12 GB" speaks of the card.
        if (!found[3].matched && !cards_.empty() && namesCards(concat(cards_.back(), " ", item))) {
            cards_.back() += " " + item;
        } else if (const DescribedDevice* disk = findPart(PartKind::Disk, kind)) {
            fitPart(machine_, PartKind::Disk, *disk);
        } else if (kind.empty() || lowered(kind) == "system" || addPart(kind)) {
            // RAM comes in powers of two, whatever is on the box.
            ram_ =
                parseInteger(found.str(1)).value_or(0) * gibibyte * (lowered(found.str(2)) == "t" ? 1024 : 1);
        } else {
            cards_.push_back(item);
        }
    }

    MachineDescription finish() {
        if (!cards_.empty()) {
            for (const std::string& preset : gpuPresetsListed(join(cards_, ",")))
                machine_.gpus.push_back(gpuPresetNamed(preset));
        }
        if (ram_) (machine_.cpu ? *machine_.cpu : machine_.cpu.emplace()).memory = *ram_;
        if (machine_.cpu && machine_.cpu->memory == 0)
            throw InputError("Say how much RAM it has too, as in \"64 GB\".");
        if (computers_ > Host::mostOthers + 1)
            throw InputError(concat("A machine has at most ", Host::mostOthers + 1, " computers."));
        if (computers_ > 1) {
            DescribedHosts others{machine_, static_cast<int>(computers_ - 1), static_cast<double>(gigabits_)};
            others.computer.name = "host";
            machine_.others = {others};
        }
        return machine_;
    }

private:
    /// Reads their number, or their network.
    bool addComputers(const std::string& item) {
        static const std::regex count(R"((\d{1,4}) ?x? (?:computers?|hosts?|nodes?|machines?)(?:,? each)?)",
                                      std::regex::icase);
        static const std::regex network(R"((\d{1,3}) ?(?:gbe|gbit/s|gbps)(?: ethernet)?)", std::regex::icase);
        std::smatch found;
        if (std::regex_match(item, found, count)) computers_ = parseInteger(found.str(1)).value_or(1);
        if (found.empty() && std::regex_match(item, found, network))
            gigabits_ = parseInteger(found.str(1)).value_or(0);
        return !found.empty() || lowered(item) == "each";
    }

    bool addPart(const std::string& name) {
        // "64 GB of DDR5-6000" ends with a preset's name, but says more.
        static const std::regex size(R"(^\d+ ?[gt])", std::regex::icase);
        for (const PartKind kind : {PartKind::Ram, PartKind::Cpu, PartKind::Disk, PartKind::Computer}) {
            const DescribedDevice* part = findPart(kind, name);
            if (part == nullptr || std::regex_search(name, size)) continue;
            fitPart(machine_, kind, *part);
            return true;
        }
        return false;
    }

    MachineDescription machine_;
    std::vector<std::string> cards_;
    std::optional<int64_t> ram_;
    int64_t computers_ = 1;
    int64_t gigabits_ = 0;
};

}  // namespace

MachineDescription MachineDescription::fromWords(const std::string& text) {
    static const std::regex separator(R"(,? (?:with|w/|and) |[+&;\n])", std::regex::icase);
    static const std::regex article(R"(^(an?|my) )", std::regex::icase);
    if (text.size() > longestDescription)
        throw InputError(concat("A list of parts has at most ", longestDescription, " characters."));
    PartReader reader;
    for (const std::string& item : split(std::regex_replace(withPlainSpaces(text), separator, ","), ','))
        reader.add(std::regex_replace(std::string(trimmed(item)), article, ""));
    MachineDescription machine = reader.finish();
    machine.name = text;
    return machine;
}

}  // namespace layerlane
