#include "core/engine/open/save_model.h"

#include "core/base/strings.h"
#include "core/dispatch/saving/save_stored.h"
#include "core/dispatch/sources/quantised_matrices.h"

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

}  // namespace

SavedModel saveTransformersModel(const TransformersModel& model, const SaveOptions& options,
                                 const Progress& progress) {
    const ModelContents& contents = model.contents;
    const ModelSummary& summary = contents.summary;
    if (!model.leftOut.empty())
        throw InputError(model.leftOut + " A saved copy would lack it. Make it dense in PyTorch first.");
    if (!contents.isBuiltIn && !summary.quantisation.empty() && !options.dtype.empty())
        throw InputError(concat("A model quantised by ", inQuotes(summary.quantisation),
                                " cannot be converted. Save it without a dtype."));

    const AdaptedFiles files(model.reference, progress);
    if ((files.adapter() != nullptr) != (model.adapter != nullptr))
        throw InputError("The model's adapter has come or gone since it was opened. Open the model again.");
    StoredModel stored{*contents.stored, contents.isBuiltIn ? &summary.outline : nullptr,
                       contents.isBuiltIn ? contents.module->traits().names : StoredNames(),
                       companionsOf(files, model.adapter), contents.files};
    if (contents.isBuiltIn && !summary.quantisation.empty()) {
        stored.gather = [&built = *contents.module](TensorIndex tensors) {
            return withMatricesGathered(std::move(tensors), built, built.materials().quantisation,
                                        built.traits().names.basePrefix);
        };
    }
    if (options.mergesAdapter) {
        if (model.adapter == nullptr)
            throw InputError("The model has no adapter to merge. Give it one, or save it as it is.");
        if (!contents.isBuiltIn)
            throw InputError("Only the adapter of a model that runs can be merged. " +
                             summary.whyItCannotRun);
        stored.merged.emplace(
            StoredModel::Adapted{*contents.module, *model.builtWith.stored, !model.builtWith.allowTies});
    } else if (model.adapter != nullptr) {
        keepAdapter(files, *model.adapter, stored.companions);
    }
    return saveStoredModel(std::move(stored), options, progress);
}

}  // namespace layerlane
