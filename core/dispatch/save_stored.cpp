#include "core/dispatch/save_stored.h"

#include "core/base/module_path.h"
#include "core/checkpoint/weight_names.h"
#include "core/dispatch/checkpoint_weights.h"
#include "core/dispatch/tensor_saver.h"

namespace layerlane {
namespace {

void addUnderRunTimeNames(TensorSaver& saver, const StoredModel& model) {
    std::map<std::string, TensorSaver::Names> groups;
    for (const std::vector<std::string>& group : model.outline->tiedGroups()) groups[group.front()] = group;
    const auto addFirstStored = [&](const TensorSaver::Names& names) {
        for (const std::string& name : names) {
            const auto stored = findStored(model.tensors, name, model.names.basePrefix);
            if (stored == model.tensors.end()) continue;
            TensorSaver::Names saved;
            for (const std::string& each : names) saved.push_back(model.names.asStored(each));
            saver.add(saved, stored->second);
            return;
        }
    };
    for (const OutlineModule& module : model.outline->modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            if (tensor.name == tensor.storage)
                addFirstStored(tensor.isTied ? groups.at(tensor.name) : TensorSaver::Names{tensor.name});
        }
        for (const char* note : quantisersNotes) addFirstStored({joinPath(module.path, note)});
    }
}

/// Left as it is unless something in it would no longer be true.
void updateSavedConfig(std::string& text, const SaveOptions& options) {
    Json config = parseJson(text, model_file::config, DuplicateKeys::LastWins);
    if (config.erase("transformers_weights") == 0 && options.dtype.empty()) return;
    const std::function<void(Json&, bool)> setDType = [&](Json& section, bool isRoot) {
        for (auto& [key, value] : section.get_ref<Json::object_t&>()) {
            if ((key == "dtype" || key == "torch_dtype") && value.is_string()) value = options.dtype;
            if (value.is_object() && key.ends_with("_config") && key != "quantization_config")
                setDType(value, false);
        }
        if (isRoot) section["dtype"] = options.dtype;
    };
    if (!options.dtype.empty()) setDType(config, true);
    text = dumpJson(config, 2) + "\n";
}

}  // namespace

SavedModel saveStoredModel(StoredModel model, const SaveOptions& options, const Progress& progress) {
    TensorSaver saver(options, progress);
    if (model.outline != nullptr) {
        addUnderRunTimeNames(saver, model);
    } else {
        // Only its architecture knows which copy of a tied tensor may be left out.
        for (const auto& [name, location] : model.tensors) saver.add({name}, location);
    }
    if (const auto config = model.companions.find(model_file::config); config != model.companions.end())
        updateSavedConfig(config->second, options);
    return saver.write(
        {.otherFiles = std::move(model.companions),
         .isSource = [&](const std::filesystem::path& path) { return isSameFileAsAny(path, model.files); }});
}

}  // namespace layerlane
