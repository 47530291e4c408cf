#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/checkpoint/state_dict.h"
#include "core/dispatch/save_stored.h"
#include "core/engine/adapter.h"
#include "core/engine/open_model.h"
#include "core/graph/graph_model.h"

namespace layerlane {
namespace {

/// The files that go beside the weights, with the adapter's tokenizer and with the config that it needs.
Companions companionsOf(const AdaptedFiles& files, const Adapter* adapter) {
    Companions companions = Companions::of(files.base().fetchingFolder());
    if (files.bringsTokenizer()) companions.takeTokenizerOf(files.withTokenizer().fetchingFolder());
    if (adapter != nullptr && adapter->baseChanges().any()) {
        Json config = files.base().folder().config();
        adapter->baseChanges().applyTo(config);
        companions.texts[model_file::config] = dumpJson(config, 2) + "\n";
    }
    return companions;
}

/// Puts it where transformers looks for one.
void keepAdapter(const AdaptedFiles& files, const Adapter& adapter, Companions& companions) {
    if (adapter.baseChanges().vocabulary > 0)
        throw InputError(
            "The adapter changes the size of the vocabulary, so transformers could not load it beside the "
            "base's weights. Merge it (--merge-adapter).");
    const ModelFolder& folder = files.adapter()->fetchingFolder();
    for (const std::string& name : {folder.nameOf(model_file::adapterConfig), files.findAdapterWeights()})
        companions.copies[name.substr(subfolderOf(name).size())] = folder.files().require(name);
}

/// A pickle may hold tensors that we cannot read. A model can do without them, but a copy must not.
void requireEveryTensorRead(ModelFiles& files) {
    std::string leftOut;
    const WarningHandler outer = setWarningHandler([&](const std::string& warning) {
        if (warning.ends_with(tensorsAreLeftOut))
            leftOut = warning.substr(0, warning.rfind(tensorsAreLeftOut));
    });
    try {
        files.readCheckpoint(files.findWeights().name, /*downloads=*/true);
    } catch (...) {
        setWarningHandler(outer);
        throw;
    }
    setWarningHandler(outer);
    if (!leftOut.empty())
        throw InputError(leftOut + " A saved copy would lack it. Make it dense in PyTorch first.");
}

}  // namespace

SavedModel OpenModel::save(const SaveOptions& options, const Progress& progress) const {
    if (summary_.format == graphFormat)
        throw InputError(
            "An exported graph cannot be saved as a folder for transformers. Save the model that it was "
            "exported from.");
    if (summary_.format == "gguf" || summary_.format == "diffusers") {
        throw InputError(concat(
            "A ", summary_.format == "gguf" ? "GGUF model" : "diffusers pipeline",
            " cannot be saved as a folder for transformers. Save ",
            summary_.format == "gguf" ? "the model that it was made from." : "each of its components."));
    }
    if (isRemote_) return OpenModel(reference_, progress, Download::Everything).save(options, progress);
    if (!stored_) throw InputError(summary_.whyItCannotRun);
    if (!module_ && !summary_.quantisation.empty() && !options.dtype.empty())
        throw InputError(concat("A model quantised by ", inQuotes(summary_.quantisation),
                                " cannot be converted. Save it without a dtype."));

    const AdaptedFiles files(reference_, progress);
    if ((files.adapter() != nullptr) != (adapter_ != nullptr))
        throw InputError("The model's adapter has come or gone since it was opened. Open the model again.");
    if (summary_.format == "torch") requireEveryTensorRead(files.base());
    StoredModel model{*stored_, module_ ? &outline() : nullptr,
                      module_ ? module_->traits().names : StoredNames(), companionsOf(files, adapter_.get()),
                      files_};
    if (options.mergesAdapter) {
        if (!adapter_)
            throw InputError("The model has no adapter to merge. Give it one, or save it as it is.");
        if (!module_)
            throw InputError("Only the adapter of a model that runs can be merged. " +
                             summary_.whyItCannotRun);
        model.merged.emplace(StoredModel::Adapted{*module_, *options_.stored, !options_.allowTies});
    } else if (adapter_) {
        keepAdapter(files, *adapter_, model.companions);
    }
    return saveStoredModel(std::move(model), options, progress);
}

}  // namespace layerlane
