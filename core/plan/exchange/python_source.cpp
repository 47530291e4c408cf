#include "core/plan/exchange/python_source.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/checkpoint/file_store.h"
#include "core/checkpoint/weight_names.h"

namespace layerlane {
namespace {

/// For a name that is `usual`, the variant between its last two parts: "fp16" of "model.fp16.safetensors".
std::optional<std::string> variantOfName(const std::string& name, const std::string& usual) {
    if (name == usual) return "";
    const size_t dot = usual.rfind('.');
    if (name.size() <= usual.size() || !name.starts_with(usual.substr(0, dot + 1)) ||
        !name.ends_with(usual.substr(dot)))
        return std::nullopt;
    return name.substr(dot + 1, name.size() - usual.size() - 1);
}

/// The keywords that choose a file of weights, if there are such.
std::optional<std::vector<std::string>> keywordsChoosing(const std::string& name) {
    const auto shard = ShardName::parse(name);
    for (const std::string usual : {model_file::weights, model_file::weightsIndex, model_file::torchWeights,
                                    model_file::torchWeightsIndex}) {
        const auto variant = variantOfName(shard ? shard->single() : name, usual);
        if (!variant) continue;
        std::vector<std::string> keywords;
        if (!variant->empty()) keywords.push_back("variant=" + dumpJson(*variant));
        if (usual.starts_with(model_file::torchWeights)) keywords.emplace_back("use_safetensors=False");
        return keywords;
    }
    return std::nullopt;
}

/// What a config's `transformers_weights` must say for weights under a name of their own.
std::string nameForConfig(const std::string& name) {
    const auto shard = ShardName::parse(name);
    std::string whole = shard ? shard->single() + ".index.json" : name;
    if (whole.ends_with(".safetensors") || whole.ends_with(".safetensors.index.json")) return whole;
    throw InputError(concat("transformers cannot be told to load ", inQuotes(name),
                            ". Write a folder with 'layerlane-cli save', and export a plan for that."));
}

}  // namespace

PythonSource::PythonSource(const ModelReference& model, const WeightsOrigin& origin) {
    // JSON's strings are Python's too.
    std::vector<std::string> keywords{dumpJson(model.location)};
    std::string subfolder;
    std::string chosen;
    std::string chosenPath = keywords.front();
    if (const auto address =
            model.kind == ModelReference::Kind::Hub ? HubAddress::parse(model.location) : std::nullopt) {
        const std::string revision = origin.commit.empty() ? address->revision : origin.commit;
        subfolder = subfolderOf(address->file);
        keywords = {dumpJson(address->id)};
        if (revision != "main") keywords.push_back("revision=" + dumpJson(revision));
        if (!subfolder.empty())
            keywords.push_back("subfolder=" + dumpJson(subfolder.substr(0, subfolder.size() - 1)));
        chosen = address->file.substr(subfolder.size());
        chosenPath = concat("cached_file(", dumpJson(address->id), ", ", dumpJson(address->file),
                            ", revision=", dumpJson(revision), ")");
    } else if (const auto path = pathFromUtf8(model.location);
               model.kind == ModelReference::Kind::Path && isFile(path)) {
        keywords = {dumpJson(utf8(path.parent_path()))};
        chosen = utf8(path.filename());
    }

    const std::string place = join(keywords, ", ");
    const std::string weights = origin.file.substr(std::min(subfolder.size(), origin.file.size()));
    const bool choseConfig = chosen.ends_with(".json") && chosen != model_file::config && chosen != weights;
    const auto choosing = keywordsChoosing(weights);
    const bool hasOwnName = !choosing && (isWeightsName(weights) || isShardIndexName(weights));
    if (choosing) keywords.insert(keywords.end(), choosing->begin(), choosing->end());
    if (choseConfig || hasOwnName) {
        preparation = concat(
            "from transformers import AutoConfig\n",
            choseConfig && model.kind == ModelReference::Kind::Hub
                ? "from transformers.utils import cached_file\n"
                : "",
            "\nconfig = AutoConfig.from_pretrained(", choseConfig ? chosenPath : place, ")\n",
            hasOwnName ? concat("config.transformers_weights = ", dumpJson(nameForConfig(weights)), "\n")
                       : "");
        keywords.emplace_back("config=config");
    }
    arguments = join(keywords, ",\n    ");
}

}  // namespace layerlane
