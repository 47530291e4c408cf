#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/base/json_view.h"
#include "core/base/pattern.h"

namespace layerlane {

/// A LoRA adapter's adapter_config.json, with the meaning that peft gives it. Paths are those of modules.
class AdapterConfig {
public:
    /// Throws NotBuiltIn, naming the key, for another kind of adapter and for any setting that is in force
    /// and is neither built nor known to matter in training only.
    explicit AdapterConfig(const JsonView& config);

    /// Whether peft would give that module a low-rank update.
    bool targets(const std::string& path) const;
    /// Whether it targets whatever its tensors are for, rather than modules that it names.
    bool targetsAllLinears() const { return targetsAllLinears_; }
    /// Whether the adapter has its own copy of that module, or of one that holds it.
    bool replaces(const std::string& path) const;

    int64_t rankOf(const std::string& path) const;
    /// What the update is multiplied by.
    double scaleOf(const std::string& path) const;
    /// Whether each factor B has a bias.
    bool hasBias() const { return hasBias_; }
    /// Whether what is done to one of two tied modules is to be done to the other too.
    bool followsTies() const { return followsTies_; }

private:
    /// A regular expression for whole paths, which names its key when it fails.
    class PathPattern {
    public:
        PathPattern(const JsonView& origin, const std::string& regex);
        bool matches(const std::string& path) const;

    private:
        std::string name_;
        std::optional<Pattern> pattern_;
    };

    /// Modules named by one regular expression, or by a list of the endings of their paths.
    struct Selection {
        explicit Selection(const JsonView& view);
        bool has(const std::string& path) const;

        std::optional<PathPattern> pattern;
        std::set<std::string, std::less<>> endings;
    };

    void readLayers(const JsonView& config);
    bool isInChosenLayer(const std::string& path) const;

    Selection targets_;
    Selection excluded_;
    Selection replaced_;
    bool targetsAllLinears_ = false;
    /// Empty for all layers.
    std::set<int64_t> layers_;
    /// What may stand before a layer's number in a path.
    std::vector<PathPattern> layerLists_;
    int64_t rank_ = 0;
    double alpha_ = 0;
    std::vector<std::pair<PathPattern, int64_t>> ranks_;
    std::vector<std::pair<PathPattern, double>> alphas_;
    bool dividesByRoot_ = false;
    bool hasBias_ = false;
    bool followsTies_ = false;
};

}  // namespace layerlane
