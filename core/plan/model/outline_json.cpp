// An outline travels as a table of the kinds of module that it has, and one text with each module's depth,
// kind and name, each ended by a dot. Most of a large model is the same few modules over and over.

#include <algorithm>
#include <unordered_map>

#include "core/base/encoding_layout.h"
#include "core/base/module_path.h"
#include "core/base/platform/system.h"
#include "core/plan/model/outline.h"
#include "core/plan/model/recorded_demands.h"

namespace layerlane {
namespace {

/// Whether the tensor's name begins with its module's path, as nearly all do, and the rest of it.
std::pair<bool, std::string_view> ownName(const OutlineModule& module, const OutlineTensor& tensor) {
    const bool followsPath = tensor.name.starts_with(module.path);
    return {followsPath, std::string_view(tensor.name).substr(followsPath ? module.path.size() : 0)};
}

/// Empty unless it is another tensor's.
std::string_view sharedStorage(const OutlineTensor& tensor) {
    return tensor.storage == tensor.name ? std::string_view() : tensor.storage;
}

/// That differs from one matrix to the next, and planning has no use for it.
Encoding withoutOffset(Encoding encoding) {
    encoding.scaleOffset = 0;
    return encoding;
}

bool areOfAKind(const OutlineModule& first, const OutlineModule& second) {
    const auto areAlike = [&](const OutlineTensor& a, const OutlineTensor& b) {
        return a.shape == b.shape && a.dtype == b.dtype && a.bytes == b.bytes && a.fileBytes == b.fileBytes &&
               withoutOffset(a.encoding) == withoutOffset(b.encoding) && a.isParameter == b.isParameter &&
               ownName(first, a) == ownName(second, b) && sharedStorage(a) == sharedStorage(b);
    };
    return first.role == second.role && first.scratchBytes == second.scratchBytes &&
           first.demands == second.demands && std::ranges::equal(first.tensors, second.tensors, areAlike);
}

Json demandsToJson(const ModuleDemands& demands) {
    Json json = {{"cache_per_token", demands.cacheBytesPerToken},
                 {"cache_window", demands.cacheWindow},
                 {"input", demands.inputBytes},
                 {"output", demands.outputBytes},
                 {"cpu_working", demands.cpuWorkingBytes},
                 {"gpu_working", demands.gpuWorkingBytes},
                 {"held", demands.heldBytes},
                 {"operations_per_pair", demands.operationsPerPair},
                 {"operators", demands.operators},
                 {"makes_logits", demands.makesLogits},
                 {"takes_rows", demands.takesRows},
                 {"gathers_rows", demands.gathersRows},
                 {"holds_experts", demands.holdsExperts},
                 {"call_order", demands.callOrder},
                 {"source", demands.sourceBytes},
                 {"features", demands.featureBytes},
                 {"bias_per_pair", demands.biasBytesPerPair},
                 {"scores_per_pair", demands.scoreBytesPerPair},
                 {"int8_cache_per_token", demands.int8CacheBytesPerToken},
                 {"takes_chunks", demands.takesChunks},
                 {"heads", {demands.heads.group, demands.heads.bytes, demands.heads.itemBytes}},
                 {"rows_are_inputs", demands.rowsAreInputs},
                 {"first_half", demands.firstHalf},
                 {"state", demands.stateBytes},
                 {"operations_per_token", demands.operationsPerToken},
                 {"chosen_keys", demands.chosenKeys},
                 {"working_per_key", demands.workingBytesPerKey},
                 {"links_blocks", demands.linksBlocks},
                 {"is_dormant", demands.isDormant},
                 {"rewind", demands.rewindBytes},
                 {"stacks_experts", demands.stacksExperts},
                 {"checks_guesses", demands.checksGuesses},
                 {"is_draft", demands.isDraft},
                 {"joint_experts", demands.jointExpertBytes}};
    if (demands.launches) json["launches"] = *demands.launches;
    if (const auto& calls = demands.calls)
        json["calls"] = {
            {"positions", calls->positions}, {"repeats", calls->repeats}, {"share", calls->share}};
    if (demands.sourcePositions) json["source_positions"] = *demands.sourcePositions;
    if (demands.recorded) json["recorded"] = demands.recorded->toJson();
    return json;
}

ModuleDemands demandsFromJson(const JsonView& view) {
    std::map<std::string, int64_t> held;
    for (const JsonView& child : view["held"].members()) held[child.key()] = child.integer();
    ModuleDemands demands{view["cache_per_token"].integer(),
                          view["cache_window"].integer(),
                          view["input"].integer(),
                          view["output"].integer(),
                          view["cpu_working"].integer(),
                          view["gpu_working"].integer(),
                          std::move(held),
                          view["operations_per_pair"].integer(),
                          view["operators"].integer(),
                          view["makes_logits"].flag(),
                          view["takes_rows"].flag(),
                          view["gathers_rows"].flag()};
    if (const JsonView calls = view["calls"])
        demands.calls = {calls["positions"].integer(), calls["repeats"].flag(), calls["share"].number()};
    demands.holdsExperts = view["holds_experts"].flagOr(false);
    for (const JsonView& name : view["call_order"].elements()) demands.callOrder.push_back(name.text());
    if (view["source_positions"]) demands.sourcePositions = view["source_positions"].integer();
    demands.sourceBytes = view["source"].integerOr(0);
    demands.featureBytes = view["features"].integerOr(0);
    demands.biasBytesPerPair = view["bias_per_pair"].integerOr(0);
    demands.scoreBytesPerPair = view["scores_per_pair"].integerOr(0);
    demands.int8CacheBytesPerToken = view["int8_cache_per_token"].integerOr(0);
    demands.takesChunks = view["takes_chunks"].flagOr(false);
    if (const std::vector<int64_t> heads = view["heads"].integers(); heads.size() == 3)
        demands.heads = {heads[0], heads[1], heads[2]};
    demands.rowsAreInputs = view["rows_are_inputs"].flagOr(false);
    for (const JsonView& name : view["first_half"].elements()) demands.firstHalf.push_back(name.text());
    demands.stateBytes = view["state"].integerOr(0);
    demands.operationsPerToken = view["operations_per_token"].integerOr(0);
    demands.chosenKeys = view["chosen_keys"].integerOr(0);
    demands.workingBytesPerKey = view["working_per_key"].integerOr(0);
    demands.linksBlocks = view["links_blocks"].flagOr(false);
    demands.isDormant = view["is_dormant"].flagOr(false);
    demands.rewindBytes = view["rewind"].integerOr(0);
    demands.stacksExperts = view["stacks_experts"].flagOr(false);
    demands.checksGuesses = view["checks_guesses"].flagOr(false);
    demands.isDraft = view["is_draft"].flagOr(false);
    if (view["launches"]) demands.launches = view["launches"].integer();
    demands.jointExpertBytes = view["joint_experts"].integerOr(0);
    if (view["recorded"])
        demands.recorded =
            std::make_shared<const RecordedDemands>(RecordedDemands::fromJson(view["recorded"]));
    return demands;
}

Json kindToJson(const OutlineModule& module) {
    Json tensors = Json::array();
    for (const OutlineTensor& tensor : module.tensors) {
        const auto [followsPath, rest] = ownName(module, tensor);
        tensors.push_back({{"name", concat(followsPath ? '+' : '=', rest)},
                           {"shape", tensor.shape},
                           {"dtype", tensor.dtype},
                           {"bytes", tensor.bytes},
                           {"storage", sharedStorage(tensor)},
                           {"parameter", tensor.isParameter},
                           {"file_bytes", tensor.fileBytes}});
        if (tensor.encoding) tensors.back()["encoding"] = toJson(tensor.encoding);
    }
    return {{"class", module.className},
            {"role", static_cast<int>(module.role)},
            {"demands", demandsToJson(module.demands)},
            {"tensors", std::move(tensors)},
            {"scratch_bytes", module.scratchBytes}};
}

OutlineModule kindFromJson(const JsonView& view) {
    OutlineModule module{
        .className = view["class"].text(),
        .role = static_cast<ModuleRole>(view["role"].integer(0, static_cast<int>(ModuleRole::Pipeline))),
        .demands = demandsFromJson(view["demands"]),
        .scratchBytes = view["scratch_bytes"].integer()};
    for (const JsonView& tensor : view["tensors"].elements()) {
        module.tensors.push_back({tensor["name"].text(), tensor["shape"].integers(), tensor["dtype"].text(),
                                  tensor["bytes"].integer(), tensor["storage"].text(),
                                  tensor["parameter"].flag(), tensor["file_bytes"].integer(),
                                  tensor["encoding"] ? encodingFromJson(tensor["encoding"]) : Encoding()});
    }
    return module;
}

}  // namespace

Json Outline::toJson() const {
    // Only so many of a class's latest kinds are tried, which keeps this linear.
    constexpr size_t mostTried = 32;
    std::unordered_map<std::string_view, std::vector<std::pair<ModuleId, size_t>>> examples;
    Json kinds = Json::array();
    std::string rows;
    std::vector<size_t> depths(size());
    for (ModuleId id = 0; id < size(); ++id) {
        const OutlineModule& module = modules()[id];
        auto& known = examples[module.className];
        auto example = std::ranges::find_if(
            known, [&](const auto& each) { return areOfAKind(module, modules()[each.first]); });
        if (example == known.end()) {
            if (known.size() == mostTried) known.erase(known.begin());
            example = known.insert(known.end(), {id, kinds.size()});
            kinds.push_back(kindToJson(module));
        }
        if (id != rootModule) depths[id] = depths[module.parent] + 1;
        rows += concat(depths[id], '.', example->second, '.', lastSegment(module.path), '.');
    }
    Json json = {{"naming", static_cast<int>(naming_)},
                 {"tokenizer_bytes", tokenizerMemory_.held},
                 {"tokenizer_loading_bytes", tokenizerMemory_.whileLoading},
                 {"why_no_times", gaps_.times},
                 {"why_only_weights", gaps_.memory}};
    json["kinds"] = std::move(kinds);
    json["modules"] = std::move(rows);
    return json;
}

Outline Outline::fromJson(const JsonView& view) {
    std::vector<OutlineModule> kinds;
    for (const JsonView& kind : view["kinds"].elements()) kinds.push_back(kindFromJson(kind));
    const std::string text = view["modules"].text();
    std::string_view rest = text;
    const auto field = [&] {
        const std::string_view first = rest.substr(0, rest.find('.'));
        rest = rest.substr(first.size() + 1);
        return first;
    };
    const auto number = [&] { return static_cast<size_t>(parseInteger(field()).value_or(-1)); };
    std::vector<OutlineModule> modules;
    modules.reserve(static_cast<size_t>(std::ranges::count(text, '.')) / 3);
    const std::jthread ahead = faultInAhead(modules.data(), modules.capacity() * sizeof(OutlineModule));
    std::vector<ModuleId> ancestors;
    try {
        for (ModuleId id = 0; !rest.empty(); ++id) {
            ancestors.resize(std::min(number(), ancestors.size()));
            OutlineModule& module = modules.emplace_back(kinds.at(number()));
            const std::string_view name = field();
            if (!ancestors.empty()) module.path = joinPath(modules[ancestors.back()].path, name);
            ancestors.push_back(id);
            for (OutlineTensor& tensor : module.tensors) {
                tensor.name.replace(0, 1, module.path, 0,
                                    tensor.name.starts_with('+') ? module.path.size() : 0);
                if (tensor.storage.empty()) tensor.storage = tensor.name;
            }
        }
    } catch (const std::exception&) {
        view.expect("an outline");
    }
    Outline outline(std::move(modules),
                    static_cast<Naming>(view["naming"].integer(0, static_cast<int>(Naming::Exported))));
    const auto bytesOf = [&](const char* key) { return view[key].integerOr(0, 0, int64_t{1} << 48); };
    outline.setTokenizerMemory({bytesOf("tokenizer_bytes"), bytesOf("tokenizer_loading_bytes")});
    outline.setGaps({view["why_no_times"].textOr(""), view["why_only_weights"].textOr("")});
    return outline;
}

}  // namespace layerlane
