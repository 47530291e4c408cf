#include "core/plan/exchange/peft_export.h"

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/hub_address.h"

namespace layerlane {
namespace {

/// The adapter's folder or id, and the keywords that go with it.
std::string pythonSourceOfAdapter(const AdapterSummary& adapter) {
    const auto address = adapter.isOnHub ? HubAddress::parse(adapter.location) : std::nullopt;
    if (!address) return dumpJson(adapter.location);
    std::string subfolder = address->file;
    if (subfolder.ends_with('/')) subfolder.pop_back();
    return concat(dumpJson(address->id), ", revision=", dumpJson(adapter.commit),
                  subfolder.empty() ? "" : ", subfolder=" + dumpJson(subfolder));
}

}  // namespace

Layout withFactorsOnTheirLayers(const Layout& layout, std::vector<std::string>& notes) {
    const Outline& outline = layout.outline();
    std::vector<Placement> placements = layout.placements();
    bool movesAny = false;
    for (ModuleId id = 1; id < outline.size(); ++id) {
        if (!isAdapterFactor(outline, id)) continue;
        placements[id] = layout[outline[id].parent];
        movesAny = movesAny || placements[id].lane != layout[id].lane;
    }
    if (movesAny)
        notes.emplace_back(
            "A device map cannot name an adapter's factors, so they go where their layers are.");
    return Layout::of(outline, std::move(placements));
}

ModelReference baseToLoad(const ModelReference& model, const AdapterSummary& adapter) {
    if (!adapter.whyNotForTransformers.empty()) throw InputError(adapter.whyNotForTransformers);
    return adapter.base == ModelReference() ? model : adapter.base;
}

PythonPlacing::PythonPlacing(const AdapterSummary& adapter, std::vector<std::string>& notes) {
    if (!adapter.exists()) {
        keywords = "    device_map=device_map,\n    offload_folder=\"offload\",\n";
        return;
    }
    notes.emplace_back(
        "The whole model passes through RAM to get its adapter. A copy that is saved with the adapter merged "
        "need not.");
    // Without peft, transformers would silently leave out an adapter that lies beside the weights.
    imports = "import accelerate\nimport peft\n";
    if (adapter.labels > 0) keywords = concat("    num_labels=", adapter.labels, ",\n");
    if (adapter.vocabulary > 0)
        afterwards = concat("model.resize_token_embeddings(", adapter.vocabulary, ")\n");
    if (!adapter.isBesideWeights)
        afterwards += concat("model = peft.PeftModel.from_pretrained(model, ", pythonSourceOfAdapter(adapter),
                             ", torch_device=\"cpu\")\n");
    afterwards +=
        concat("accelerate.dispatch_model(", adapter.isBesideWeights ? "model" : "model.get_base_model()",
               ", device_map, offload_dir=\"offload\", skip_keys=[\"past_key_values\"])\n");
}

}  // namespace layerlane
