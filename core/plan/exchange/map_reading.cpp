#include "core/plan/exchange/map_reading.h"

#include <algorithm>
#include <array>
#include <functional>
#include <unordered_set>

#include "core/base/module_path.h"
#include "core/plan/inferred/name_tree.h"

namespace layerlane {
namespace {

/// What peft, DataParallel, torch.compile and trl put before a model's names.
constexpr auto wrapperPrefixes =
    std::to_array<std::string_view>({"module", "_orig_mod", "pretrained_model", "base_model.model"});
/// What transformers calls the part below the head.
constexpr auto usualBasePrefixes = std::to_array<std::string_view>(
    {"model", "transformer", "gpt_neox", "bert", "roberta", "distilbert", "vit"});

enum class KeyChange : uint8_t { None, Unwrap, AddBasePrefix, DropBasePrefix };

std::string belowPrefix(const std::string& key, std::string_view prefix) {
    return key.substr(std::min(key.size(), prefix.size() + 1));
}

std::string unwrappedKey(std::string key) {
    for (const std::string_view wrapper : wrapperPrefixes) {
        if (isWithin(wrapper, key)) return "";
        if (isWithin(key, wrapper)) key = belowPrefix(key, wrapper);
    }
    // peft keeps a layer that it adapts, or trains whole, as a child of its own.
    std::vector<std::string> segments = split(key, '.');
    std::erase(segments, "base_layer");
    std::erase(segments, "original_module");
    return join(segments, ".");
}

/// Whether the key is within something that peft adds beside a layer, which goes where that layer goes.
bool namesPartOfAdapter(const std::string& key) {
    return std::ranges::any_of(split(key, '.'), [](const std::string& segment) {
        return segment.starts_with("lora_") || segment == "modules_to_save";
    });
}

/// Reads maps against one set of names.
class KeyMatcher {
public:
    KeyMatcher(const Outline& outline, std::vector<TensorAlias> names) : names_(std::move(names)) {
        for (const TensorAlias& alias : names_) addWithAncestors(alias.name);
        for (const OutlineModule& module : outline.modules()) {
            if (!module.holdsTensors) addWithAncestors(module.path);
        }
        // A map may name dormant modules, but need not.
        std::erase_if(names_, [&](const TensorAlias& alias) { return outline[alias.owner].isDormant; });
        if (!names_.empty()) basePrefix_ = names_.front().name.substr(0, names_.front().name.find('.'));
    }

    /// A model that has a base can read a map that lacks its name, and one that has none a map that has it.
    KeyChange changeOfBase() const {
        return std::ranges::count(usualBasePrefixes, basePrefix_) > 0 ? KeyChange::AddBasePrefix
                                                                      : KeyChange::DropBasePrefix;
    }

    MapReading read(const Plan& written, KeyChange change) const {
        MapReading reading{.names = names_, .lacksHead = change == KeyChange::AddBasePrefix};
        for (const auto& [key, placement] : written.entries()) {
            const std::string path = changed(key, change);
            if (paths_.contains(path)) {
                reading.entries.set(path, placement);
            } else if (!mayBeLeftOut(path, change)) {
                reading.unknownKeys.push_back(key);
            }
        }
        std::unordered_set<ModuleId> placed;
        for (const TensorAlias& alias : names_) {
            if (reading.entries.find(alias.name) != nullptr) placed.insert(alias.owner);
        }
        const auto unplaced = std::ranges::find_if(names_, [&](const TensorAlias& alias) {
            return !placed.contains(alias.owner) && !namesPartOfAdapter(alias.name) &&
                   (!reading.lacksHead || isWithin(alias.name, basePrefix_));
        });
        if (unplaced != names_.end()) reading.unplaced = unplaced->name;
        return reading;
    }

private:
    void addWithAncestors(std::string_view path) {
        while (paths_.emplace(path).second && !path.empty()) path = parentPath(path);
    }

    std::string changed(const std::string& key, KeyChange change) const {
        if (change == KeyChange::None) return key;
        std::string bare = unwrappedKey(key);
        if (change == KeyChange::AddBasePrefix && !bare.empty()) return joinPath(basePrefix_, bare);
        for (const std::string_view prefix : usualBasePrefixes) {
            if (change == KeyChange::DropBasePrefix && isWithin(bare, prefix))
                return belowPrefix(bare, prefix);
        }
        return bare;
    }

    /// Whether the path names something that transformers has and that holds no weights of this model.
    bool mayBeLeftOut(const std::string& path, KeyChange change) const {
        if (change != KeyChange::None && namesPartOfAdapter(path)) return true;
        if (change == KeyChange::DropBasePrefix && isNamedLikeHead(path)) return true;
        std::string_view rest = path;
        while (!paths_.contains(std::string(rest)) && isWeightlessName(lastSegment(rest)))
            rest = parentPath(rest);
        return paths_.contains(std::string(rest));
    }

    std::vector<TensorAlias> names_;
    /// The names, the modules without tensors, and all their ancestors.
    std::unordered_set<std::string> paths_{""};
    std::string basePrefix_;
};

}  // namespace

MapReading MapReading::best(const Plan& written, const Outline& outline) {
    // A map is made from a model that runs, so where both would do, names at run time are meant.
    std::vector namings{&ownNames, &transformersNames, &formerNames};
    if (outline.naming() == Naming::Stored) namings = {&transformersNames, &ownNames};
    const auto faults = [](const MapReading& reading) {
        return std::pair(reading.unknownKeys.size(), reading.unplaced.has_value());
    };
    std::optional<MapReading> nearest;
    for (const auto naming : namings) {
        const KeyMatcher matcher(outline, naming(outline));
        for (const KeyChange change : {KeyChange::None, KeyChange::Unwrap, matcher.changeOfBase()}) {
            MapReading reading = matcher.read(written, change);
            if (reading.isSound()) return reading;
            if (!nearest || faults(reading) < faults(*nearest)) nearest = std::move(reading);
        }
    }
    return std::move(nearest).value_or(MapReading());
}

}  // namespace layerlane
