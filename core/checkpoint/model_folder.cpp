#include "core/checkpoint/model_folder.h"

#include "core/base/error.h"
#include "core/base/json_view.h"
#include "core/base/strings.h"
#include "core/checkpoint/safetensors.h"

namespace layerlane {
namespace {

bool isShardName(const std::string& name) {
    return name.starts_with("model-") && name.find("-of-") != std::string::npos;
}

std::optional<std::vector<int64_t>> endOfSequenceTokens(const Json& document,
                                                        const std::filesystem::path& file) {
    const JsonView tokens = JsonView(document, utf8(file))["eos_token_id"];
    if (!tokens) return std::nullopt;
    return tokens.json().is_array() ? tokens.integers(-1) : std::vector{tokens.integer(-1)};
}

}  // namespace

ModelFolder::ModelFolder(const std::filesystem::path& path) : folder_(path) {
    if (isFolder(path)) {
        configFile_ = folder_ / model_file::config;
    } else if (isFile(path)) {
        folder_ = path.has_parent_path() ? path.parent_path() : ".";
        configFile_ = folder_ / model_file::config;
        const std::string name = lowered(utf8(path.filename()));
        if (isShardName(name) && name.ends_with(".safetensors")) {
            chosenWeights_ = folder_ / model_file::weightsIndex;
        } else if (name.ends_with(".safetensors") || name.find(".safetensors.index.") != std::string::npos) {
            chosenWeights_ = path;
        } else if (name.ends_with(".json")) {
            configFile_ = path;
        } else {
            throw InputError(concat(utf8(path),
                                    " is not a kind of file that Layerlane opens. Choose a model's ",
                                    "folder, its config.json or a .safetensors file."));
        }
    } else {
        throw InputError(concat(utf8(path), " does not exist. Name a model's folder, a Hub id such as ",
                                "openai-community/gpt2, a .layerlane project, or demo."));
    }
    if (!isFile(configFile_)) {
        throw InputError(concat(utf8(configFile_), " is missing, so the architecture is unknown. ",
                                "Choose the folder that holds the model's config.json."));
    }
    config_ = readJsonFile(configFile_, DuplicateKeys::LastWins);
}

std::optional<std::filesystem::path> ModelFolder::weightsFile() const {
    if (chosenWeights_) return chosenWeights_;
    if (const JsonView named = JsonView(config_, utf8(configFile_))["transformers_weights"]) {
        if (!staysInsideFolder(named.text())) named.expect("a file inside the model's folder");
        return folder_ / pathFromUtf8(named.text());
    }
    for (const char* name : {model_file::weights, model_file::weightsIndex}) {
        if (isFile(folder_ / name)) return folder_ / name;
    }
    return std::nullopt;
}

std::vector<int64_t> ModelFolder::stopTokens() const {
    const std::filesystem::path file = folder_ / model_file::generationConfig;
    if (isFile(file)) {
        if (auto tokens = endOfSequenceTokens(readJsonFile(file, DuplicateKeys::LastWins), file))
            return *tokens;
    }
    return endOfSequenceTokens(config_, configFile_).value_or(std::vector<int64_t>());
}

TensorIndex readCheckpoint(const std::filesystem::path& weightsFile) {
    return weightsFile.extension() == ".json" ? readShardedSafetensors(weightsFile)
                                              : readSafetensors(weightsFile);
}

}  // namespace layerlane
