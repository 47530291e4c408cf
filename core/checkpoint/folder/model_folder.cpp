#include "core/checkpoint/folder/model_folder.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/json_view.h"
#include "core/base/platform/json_file.h"
#include "core/base/strings.h"
#include "core/checkpoint/hub/hub_cache.h"
#include "core/checkpoint/limits.h"

namespace layerlane {
namespace {

constexpr size_t mostNamesListed = 24;

std::optional<std::vector<int64_t>> endOfSequenceTokens(const Json& document,
                                                        const std::filesystem::path& file) {
    const JsonView tokens = JsonView(document, utf8(file))["eos_token_id"];
    if (!tokens) return std::nullopt;
    return tokens.json().is_array() ? tokens.integers(-1) : std::vector{tokens.integer(-1)};
}

/// The config's settings that are not null, and then the others of its text config.
Json withTextSettings(const Json& config) {
    const auto text = config.find("text_config");
    if (text == config.end() || !text->is_object()) return config;
    Json settings = Json::object();
    std::set<std::string_view> keys;
    for (const Json* section : {&config, &*text}) {
        for (const auto& [key, value] : section->get_ref<const Json::object_t&>()) {
            if (!value.is_null() && keys.insert(key).second) appendMember(settings, key, value);
        }
    }
    return settings;
}

/// The name of the GGUF that is a folder's only model; empty if there is none.
std::string soleGgufIn(FileStore& files) {
    const std::vector<std::string> names = files.list("");
    if (std::ranges::none_of(names, &isGgufName) || std::ranges::any_of(names, &isGraphName)) return "";
    const std::vector<std::string> found = checkpointsAmong(names);
    return found.size() == 1 && isGgufName(found.front()) && !findUsualCheckpoint(files, "") ? found.front()
                                                                                             : "";
}

}  // namespace

Json readConfigJson(const InputFile& file) {
    if (file.size() > checkpoint_limit::configBytes)
        refuseExcess(file, checkpoint_limit::configBytes, "bytes");
    Json config = readJsonFile(file, DuplicateKeys::LastWins);
    if (!config.is_object()) JsonView(config, utf8(file.path())).expect("an object of settings");
    return config;
}

ModelFolder::ModelFolder(const std::filesystem::path& path) {
    std::error_code ignored;
    if (isFolder(path)) {
        const std::string commit = HubCacheFolder(path).commitOf("main");
        files_ = std::make_shared<LocalFiles>(commit.empty() ? path : HubCacheFolder(path).snapshot(commit));
        readConfig(soleGgufIn(*files_));
    } else if (isFile(path) || std::filesystem::is_symlink(systemPath(path), ignored)) {
        files_ = std::make_shared<LocalFiles>(path.has_parent_path() ? path.parent_path() : ".");
        readConfig(utf8(path.filename()));
    } else {
        throw InputError(concat(utf8(path), " does not exist. Name a model's folder, a Hub id such as ",
                                "openai-community/gpt2, a .layerlane project, or demo."));
    }
}

ModelFolder::ModelFolder(std::shared_ptr<FileStore> files, const std::string& chosen)
    : files_(std::move(files)) {
    readConfig(chosen);
}

void ModelFolder::readConfig(const std::string& chosen) {
    subfolder_ = subfolderOf(chosen);
    const std::string base = chosen.substr(subfolder_.size());
    const bool choseConfig = lowered(base).ends_with(".json") && !isShardIndexName(base) &&
                             base != model_file::offloadIndex && base != model_file::pipelineIndex;
    configName_ = choseConfig ? chosen : nameOf(model_file::config);
    if (!choseConfig && !base.empty()) (isGraphName(base) ? chosenGraph_ : chosenWeights_) = chosen;
    // A GGUF file describes itself, and a config beside it is its source's.
    if (isGgufName(base)) return;
    if (choseConfig || files_->has(configName_, false))
        config_ = readConfigJson(*files_->require(configName_));
}

ModelFolder::Weights ModelFolder::findWeights() const {
    if (!chosenWeights_.empty()) return {chosenWeights_};
    if (const JsonView named = JsonView(config_, utf8(configFile()))["transformers_weights"]) {
        if (!staysInsideFolder(named.text())) named.expect("a file inside the model's folder");
        return {nameOf(named.text())};
    }
    if (const auto usual = findUsualCheckpoint(*files_, subfolder_)) return {*usual};

    std::vector<std::string> found = checkpointsAmong(files_->list(subfolder_));
    if (found.empty()) {
        return {"", concat(utf8(folder()), " has no ", model_file::weights, ", ", model_file::torchWeights,
                           " or other weights. ", files_->adviceOnAbsence(nameOf(model_file::weights)))};
    }
    if (isUsualWeightsName(found.front()) && subfolderOf(found.front()) == subfolder_) return {found.front()};
    if (found.size() == 1) return {found.front(), "", true};
    const size_t count = found.size();
    found.resize(std::min(count, mostNamesListed));
    return {"", concat(utf8(folder()), " holds ", count, " checkpoints: ", join(found, ", "),
                       count > found.size() ? " and more" : "",
                       ". Choose one by its path, or on the Hub as owner/name:FILE.")};
}

std::string ModelFolder::findGraph() const {
    if (choseGraph() || !chosenWeights_.empty()) return chosenGraph_;
    // Only what is on this machine, so that no other model pays for a request.
    std::vector<std::string> names = LocalFiles(files_->folder()).list(subfolder_);
    std::erase_if(names, [](const std::string& name) { return !isGraphName(name); });
    if (names.size() == 1) return names.front();
    return std::ranges::count(names, nameOf(model_file::graph)) > 0 ? nameOf(model_file::graph) : "";
}

ModelFolder::GenerationSettings ModelFolder::generationSettings() const {
    const std::filesystem::path file = folder() / model_file::generationConfig;
    if (isFile(file)) return {readConfigJson(InputFile(file)), file};
    return {withTextSettings(config_), configFile()};
}

std::vector<int64_t> ModelFolder::stopTokens() const {
    const GenerationSettings settings = generationSettings();
    if (auto tokens = endOfSequenceTokens(settings.json, settings.file)) return *tokens;
    return endOfSequenceTokens(withTextSettings(config_), configFile()).value_or(std::vector<int64_t>());
}

}  // namespace layerlane
