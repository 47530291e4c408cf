#include "core/engine/files/side_files.h"

#include "core/base/platform/file.h"
#include "core/base/platform/json_file.h"
#include "core/checkpoint/limits.h"
#include "core/checkpoint/quantisation/quantiser_files.h"

namespace layerlane {

Json SideFiles::read(ModelFiles& files, const std::string& name) {
    if (!files.fetchIfPossible(name)) return {};
    const InputFile file(files.folder().folder() / pathFromUtf8(name));
    if (file.size() > checkpoint_limit::configBytes)
        refuseExcess(file, checkpoint_limit::configBytes, "bytes");
    paths_.insert(file.path());
    return readJsonFile(file, DuplicateKeys::LastWins);
}

void SideFiles::addQuantisation(ModelFiles& files, Json& config) {
    addQuantiserFiles(config, [&](const std::string& name) { return read(files, name); });
}

std::optional<EmbeddingRecipe> SideFiles::readEmbedding(ModelFiles& files) {
    return EmbeddingRecipe::read([&](const std::string& name) { return read(files, name); });
}

Json withoutGeneratingHead(Json config) {
    const Json classes = config.value("architectures", Json());
    if (!classes.is_array() || classes.empty() || !classes.front().is_string()) return config;
    const auto name = classes.front().get<std::string>();
    for (const std::string ending : {"ForCausalLM", "LMHeadModel"}) {
        if (name.ends_with(ending))
            config["architectures"] = Json::array({name.substr(0, name.size() - ending.size()) + "Model"});
    }
    return config;
}

}  // namespace layerlane
