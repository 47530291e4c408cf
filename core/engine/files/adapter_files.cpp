#include "core/engine/files/adapter_files.h"

#include <algorithm>

#include "core/base/strings.h"

namespace layerlane {
namespace {

/// The name of the one file that was chosen; empty for a folder.
std::string chosenFileOf(const ModelReference& place) {
    if (place.kind == ModelReference::Kind::Hub) {
        const std::string file = HubAddress::parse(place.location).value_or(HubAddress()).file;
        return file.substr(subfolderOf(file).size());
    }
    const std::filesystem::path path = pathFromUtf8(place.location);
    return place.kind == ModelReference::Kind::Path && isFile(path) ? utf8(path.filename()) : "";
}

/// One of an adapter's files stands for its folder.
ModelReference wholeOf(const ModelReference& reference) {
    ModelReference place{reference.kind, reference.location};
    if (!isAdapterName(chosenFileOf(place))) return place;
    if (place.kind == ModelReference::Kind::Path)
        return {place.kind, utf8(pathFromUtf8(place.location).parent_path())};
    HubAddress address = HubAddress::parse(place.location).value_or(HubAddress());
    address.file = subfolderOf(address.file);
    return {place.kind, address.text()};
}

bool holdsAdapter(const ModelReference& place, ModelFiles& files) {
    // A file that no config describes, such as a GGUF or an optimiser's state, is opened by itself.
    if (!chosenFileOf(place).empty() && files.folder().config().is_null()) return false;
    return files.fetchIfPossible(model_file::adapterConfig);
}

/// As in transformers, an adapter on the Hub goes with the base that it names, whatever lies beside it.
bool holdsItsBase(const ModelReference& place, const ModelFolder& folder) {
    if (!chosenFileOf(place).empty()) return true;
    return place.kind == ModelReference::Kind::Path && !folder.config().is_null() &&
           !std::ranges::all_of(checkpointsAmong(folder.files().list(folder.nameOf(""))), &isAdapterName);
}

}  // namespace

AdaptedFiles::AdaptedFiles(const ModelReference& reference, const Progress& progress, HubCommit commit) {
    const ModelReference named = summary_.base = wholeOf(reference);
    base_ = std::make_shared<ModelFiles>(named, progress, commit);
    bool baseHoldsAdapter = holdsAdapter(named, *base_);
    if (baseHoldsAdapter) openAdapter(named, base_);
    if (baseHoldsAdapter && !holdsItsBase(named, base_->folder())) {
        openNamedBase(progress, commit);
        baseHoldsAdapter = holdsAdapter(summary_.base, *base_);
    }

    using Kind = AdapterChoice::Kind;
    if (reference.adapter.kind == Kind::None) {
        adapter_.reset();
        summary_.location.clear();
    } else if (reference.adapter.kind != Kind::Own) {
        const ModelReference place = wholeOf(
            {reference.adapter.kind == Kind::Hub ? ModelReference::Kind::Hub : ModelReference::Kind::Path,
             reference.adapter.location});
        if (place.kind == ModelReference::Kind::Path && !isFolder(pathFromUtf8(place.location)))
            throw InputError(concat(place.location,
                                    " is not an adapter's folder. Name the folder that holds its ",
                                    model_file::adapterConfig, ", or its Hub id."));
        openAdapter(place, std::make_shared<ModelFiles>(place, progress, commit));
    }

    summary_.isBesideWeights = adapter_ && adapter_->folder().folder() == base_->folder().folder();
    if (baseHoldsAdapter && !summary_.isBesideWeights) {
        summary_.whyNotForTransformers =
            concat("transformers would apply the adapter in ", summary_.base.location,
                   ", which this model does not have. Save the model, and export the plan of that copy.");
    }
    if (!adapter_ && !baseHoldsAdapter && summary_.base.location == reference.location) summary_ = {};
    adapterHasTokenizer_ = adapter_ && (adapter_->fetchIfPossible("tokenizer_config.json") ||
                                        adapter_->fetchIfPossible(model_file::tokenizer));
}

void AdaptedFiles::openAdapter(const ModelReference& place, std::shared_ptr<ModelFiles> files) {
    const ModelFolder& folder = files->folder();
    adapterConfig_ = readConfigJson(
        *folder.files().require(folder.nameOf(model_file::adapterConfig), "every adapter has one"));
    adapter_ = std::move(files);
    summary_.commit = adapter_->origin().commit;
    summary_.isOnHub = place.kind == ModelReference::Kind::Hub;
    summary_.location =
        summary_.isOnHub ? place.location : ModelReference::parse(utf8(folder.folder())).location;
}

void AdaptedFiles::openNamedBase(const Progress& progress, HubCommit commit) {
    const JsonView config(adapterConfig_, utf8(adapter_->folder().folder() / model_file::adapterConfig));
    const char* remedy = "Open the base model, and give this adapter to it (--adapter).";
    const JsonView name = config["base_model_name_or_path"];
    if (name.textOr("").empty()) name.fail(concat("names no model. ", remedy));
    // The demo is ours alone, so peft can only have meant a folder.
    ModelReference base = ModelReference::parse(name.text() == "demo" ? "./demo" : name.text());
    if (auto address = HubAddress::parse(base.location); address && base.kind == ModelReference::Kind::Hub) {
        address->revision = config["revision"].textOr(address->revision);
        base.location = address->text();
    }
    try {
        base_ = std::make_shared<ModelFiles>(base, progress, commit);
    } catch (const InputError& error) {
        name.fail(concat("names a base that cannot be opened. ", error.what(), " ", remedy));
    }
    if (base_->folder().config().is_null())
        name.fail(
            concat("names ", inQuotes(name.text()), ", which has no ", model_file::config, ". ", remedy));
    summary_.base = std::move(base);
}

std::string AdaptedFiles::findAdapterWeights() const {
    const ModelFolder& folder = adapter_->folder();
    for (const bool cheaply : {true, false}) {
        for (const char* name : {model_file::adapterWeights, model_file::adapterTorchWeights}) {
            if (folder.files().has(folder.nameOf(name), cheaply)) return folder.nameOf(name);
        }
    }
    throw InputError(concat(utf8(folder.folder()), " has an ", model_file::adapterConfig, " but no ",
                            model_file::adapterWeights, " or ", model_file::adapterTorchWeights, ". ",
                            folder.files().adviceOnAbsence(folder.nameOf(model_file::adapterWeights))));
}

}  // namespace layerlane
