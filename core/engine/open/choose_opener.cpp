#include "core/engine/open/choose_opener.h"

#include <optional>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/checkpoint/formats/gguf_tokenizer_keys.h"
#include "core/dispatch/sources/checkpoint_weights.h"
#include "core/engine/open/openers.h"
#include "core/inputs/tokenizer_source.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

struct CheckpointSearch {
    std::optional<Checkpoint> found;
    /// Why none was found, in a sentence with its remedy.
    std::string whyNone;
};

/// A GGUF has a config of its own, so its opener decides whether to download it.
bool canHoldConfigsWeights(const std::string& name) {
    return !isGgufName(name) && !name.ends_with(model_file::pipelineIndex);
}

CheckpointSearch searchForCheckpoint(const ModelSource& source, const Architecture& architecture) {
    ModelFiles& files = source.files();
    const ModelFolder::Weights weights = files.findWeights();
    if (weights.name.empty()) return {std::nullopt, weights.whyNone};
    const bool canRun = architecture.isBuilt() && canHoldConfigsWeights(weights.name);
    Checkpoint checkpoint =
        files.readCheckpoint(weights.name, source.download() == Download::Everything ||
                                               (source.download() == Download::WhatCanRun && canRun));
    if (!architecture.isBuilt()) return {std::move(checkpoint), ""};

    const Outline outline = outlineOf(architecture.module());
    const std::string& basePrefix = architecture.module().traits().names.basePrefix;
    checkpoint.tensors = withoutHolder(std::move(checkpoint.tensors), outline, basePrefix);
    if (!weights.isGuess || !canRun || holdsAnyOf(checkpoint.tensors, outline, basePrefix))
        return {std::move(checkpoint), ""};
    return {std::nullopt, concat(utf8(files.folder().folder()), " has no ", model_file::weights, ", and ",
                                 weights.name, " holds something else. Add the model's weights.")};
}

/// A built-in model that is only to be planned can do without the Hub.
CheckpointSearch searchOrDoWithout(const ModelSource& source, const Architecture& architecture) {
    try {
        return searchForCheckpoint(source, architecture);
    } catch (const NetworkError& error) {
        if (!architecture.isBuilt() || source.download() != Download::Nothing) throw;
        warn(concat("Going on with the config alone. ", error.what()));
        return {std::nullopt, error.what()};
    }
}

}  // namespace

std::unique_ptr<Opener> chooseOpener(const ModelSource& source) {
    const ModelFolder& folder = source.files().folder();
    if (folder.choseGraph()) return graphOpener(folder.findGraph());

    // A graph that merely lies in the folder is for a model that is not built in.
    Architecture architecture(source.config(), source);
    if (!architecture.isBuilt() || architecture.standsInForAnotherClass()) {
        if (std::string graph = folder.findGraph(); !graph.empty()) return graphOpener(std::move(graph));
    }

    CheckpointSearch search = searchOrDoWithout(source, architecture);
    if (!search.found) return configOpener(std::move(architecture), std::move(search.whyNone));
    switch (search.found->format) {
    case Checkpoint::Format::Gguf:
        return ggufOpener(std::move(*search.found));
    case Checkpoint::Format::Pipeline:
        return pipelineOpener(std::move(*search.found));
    case Checkpoint::Format::Safetensors:
    case Checkpoint::Format::Torch:
    case Checkpoint::Format::OffloadFolder:
        break;
    }
    return transformersOpener(std::move(architecture), std::move(*search.found));
}

std::shared_ptr<const TokenizerSource> findTokenizer(const AdaptedFiles& files) {
    ModelFiles& own = files.withTokenizer();
    const auto inGguf = [&]() -> std::shared_ptr<const TokenizerSource> {
        const std::string name = files.bringsTokenizer() ? "" : own.folder().findWeights().name;
        if (!isGgufName(name)) return nullptr;
        const GgufMetadata metadata = own.readCheckpoint(name, false).metadata;
        return metadata.file ? TokenizerSource::inGguf(vocabularyOf(metadata)) : nullptr;
    };
    // A GGUF that was chosen comes without a config, and the files beside it do not count.
    const bool hasConfig = !own.folder().config().is_null();
    if (auto source = hasConfig ? nullptr : inGguf()) return source;
    own.fetchTokenizer();
    auto inFolder = TokenizerSource::inFolder(own.folder().folder());
    if (auto source = hasConfig && !inFolder->hasVocabulary() ? inGguf() : nullptr) return source;
    return inFolder;
}

}  // namespace layerlane
