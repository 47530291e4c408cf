#include "core/checkpoint/adapter/adapter_config.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/error.h"
#include "core/base/module_path.h"

namespace layerlane {
namespace {

constexpr int64_t largestAdapterRank = int64_t{1} << 18;
constexpr size_t mostAdapterPatterns = 4096;

/// Those that this class, or the code that opens an adapter, acts on.
constexpr std::array honouredAdapterKeys{"peft_type",
                                         "task_type",
                                         "auto_mapping",
                                         "base_model_name_or_path",
                                         "revision",
                                         "target_modules",
                                         "exclude_modules",
                                         "modules_to_save",
                                         "layers_pattern",
                                         "r",
                                         "layers_to_transform",
                                         "lora_alpha",
                                         "rank_pattern",
                                         "alpha_pattern",
                                         "use_rslora",
                                         "lora_bias",
                                         "bias",
                                         "init_lora_weights",
                                         "ensure_weight_tying"};

/// These matter in training only, or with a key that is refused. peft sets fan_in_fan_out by the layer's
/// class, whatever the file says.
constexpr std::array harmlessAdapterKeys{
    "peft_version",  "inference_mode",    "lora_dropout",   "fan_in_fan_out", "merge_weights",
    "megatron_core", "qalora_group_size", "runtime_config", "eva_config",     "loftq_config",
    "corda_config",  "astra_config",      "lora_ga_config"};

/// The other ways, such as PiSSA's, also change the base's weights each time that the adapter is loaded.
constexpr std::array plainInitialisations{"gaussian", "eva", "orthogonal", "mica", "nora"};

bool isSwitchedOff(const Json& value) {
    return value.is_null() || value == false || (value.is_structured() && value.empty());
}

JsonView requirePlainLora(const JsonView& config) {
    if (config["peft_type"].text() != "LORA") config["peft_type"].expectBuiltIn("LORA");
    for (const JsonView& setting : config.members()) {
        const bool isKnown = std::ranges::count(honouredAdapterKeys, setting.key()) > 0 ||
                             std::ranges::count(harmlessAdapterKeys, setting.key()) > 0;
        if (!isKnown && !isSwitchedOff(setting.json())) setting.expectBuiltIn("plain LoRA, without that key");
    }
    const JsonView start = config["init_lora_weights"];
    if (start.json().is_string() && std::ranges::count(plainInitialisations, lowered(start.text())) == 0)
        start.expectBuiltIn("those that leave the base's weights alone");
    return config;
}

/// A value that may be one item or a list of them.
std::vector<JsonView> oneOrMore(const JsonView& view) {
    return !view || view.json().is_array() ? view.elements() : std::vector{view};
}

void limitPatterns(const JsonView& view) {
    if (view.json().size() > mostAdapterPatterns)
        view.expect(concat("at most ", mostAdapterPatterns, " patterns"));
}

/// That of the first pattern that matches.
template <typename Patterns, typename Number>
Number valueFor(const Patterns& patterns, const std::string& path, Number usual) {
    const auto found = std::ranges::find_if(patterns, [&](auto& entry) { return entry.first.matches(path); });
    return found != patterns.end() ? found->second : usual;
}

}  // namespace

AdapterConfig::PathPattern::PathPattern(const JsonView& origin, const std::string& regex)
    : name_(inQuotes(origin.json().is_string() ? origin.text() : origin.key())) {
    try {
        pattern_.emplace(concat("(*LIMIT_MATCH=100000)^(?:", regex, ")$"));
    } catch (const InputError& error) {
        origin.fail(concat("is not a regular expression: ", error.what(), ". Correct it."));
    }
}

bool AdapterConfig::PathPattern::matches(const std::string& path) const {
    try {
        return pattern_ && pattern_->foundIn(path);
    } catch (const InputError&) {
        throw InputError(concat("The adapter's pattern ", name_, " takes too long to match ", inQuotes(path),
                                ". Simplify it in adapter_config.json."));
    }
}

AdapterConfig::Selection::Selection(const JsonView& view) {
    if (view.json().is_string()) {
        pattern.emplace(view, view.text());
        return;
    }
    for (const JsonView& ending : view.elements()) endings.insert(ending.text());
}

bool AdapterConfig::Selection::has(const std::string& path) const {
    if (pattern) return pattern->matches(path);
    for (std::string_view rest = path; !endings.contains(rest); rest.remove_prefix(rest.find('.') + 1)) {
        if (rest.find('.') == std::string_view::npos) return false;
    }
    return true;
}

AdapterConfig::AdapterConfig(const JsonView& config)
    : targets_(requirePlainLora(config)["target_modules"]),
      excluded_(config["exclude_modules"]),
      replaced_(config["modules_to_save"]),
      rank_(config["r"].integerOr(8, 1, largestAdapterRank)),
      alpha_(config["lora_alpha"].numberOr(8)),
      dividesByRoot_(config["use_rslora"].flagOr(false)),
      hasBias_(config["lora_bias"].flagOr(false)),
      followsTies_(config["ensure_weight_tying"].flagOr(false)) {
    // Without targets, peft takes its own list for the architecture, which is what the tensors were saved
    // for.
    const JsonView targets = config["target_modules"];
    targetsAllLinears_ = !targets || (targets.json().is_string() && lowered(targets.text()) == "all-linear");
    if (config["task_type"].textOr("") == "SEQ_CLS") replaced_.endings.insert({"classifier", "score"});
    readLayers(config);
    for (const char* key : {"rank_pattern", "alpha_pattern"}) limitPatterns(config[key]);
    const auto ending = [](const JsonView& entry) {
        return PathPattern(entry, concat("(.*\\.)?(", entry.key(), ")"));
    };
    for (const JsonView& entry : config["rank_pattern"].members())
        ranks_.emplace_back(ending(entry), entry.integer(1, largestAdapterRank));
    for (const JsonView& entry : config["alpha_pattern"].members())
        alphas_.emplace_back(ending(entry), entry.number());
}

void AdapterConfig::readLayers(const JsonView& config) {
    for (const JsonView& layer : oneOrMore(config["layers_to_transform"])) layers_.insert(layer.integer());
    const JsonView lists = config["layers_pattern"];
    limitPatterns(lists);
    for (const JsonView& list : oneOrMore(lists)) {
        if (!list.text().empty()) layerLists_.emplace_back(list, concat("(.*\\.)?(", list.text(), ")"));
    }
    if (layerLists_.empty()) layerLists_.emplace_back(lists, ".*\\.[^.]*");
}

bool AdapterConfig::isInChosenLayer(const std::string& path) const {
    const std::vector<std::string> segments = split(parentPath(path), '.');
    for (const PathPattern& list : layerLists_) {
        std::string before;
        for (const std::string& segment : segments) {
            if (const auto number = parseInteger(segment); number && list.matches(before))
                return layers_.contains(*number);
            before = joinPath(before, segment);
        }
    }
    return false;
}

bool AdapterConfig::targets(const std::string& path) const {
    if (excluded_.has(path) || replaces(path)) return false;
    if (!targetsAllLinears_ && !targets_.has(path)) return false;
    // A regular expression and a whole path each choose their layers for themselves.
    const bool choosesItsLayer = targets_.pattern || targets_.endings.contains(path);
    return layers_.empty() || choosesItsLayer || isInChosenLayer(path);
}

bool AdapterConfig::replaces(const std::string& path) const {
    for (std::string_view holder = path; !holder.empty(); holder = parentPath(holder)) {
        if (replaced_.has(std::string(holder))) return true;
    }
    return false;
}

int64_t AdapterConfig::rankOf(const std::string& path) const {
    return valueFor(ranks_, path, rank_);
}

double AdapterConfig::scaleOf(const std::string& path) const {
    const auto rank = static_cast<double>(rankOf(path));
    return valueFor(alphas_, path, alpha_) / (dividesByRoot_ ? std::sqrt(rank) : rank);
}

}  // namespace layerlane
