#include "core/dispatch/saving/save_stored.h"

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/weight_names.h"
#include "core/dispatch/saving/merged_updates.h"
#include "core/dispatch/saving/tensor_saver.h"
#include "core/dispatch/sources/checkpoint_weights.h"

namespace layerlane {
namespace {

/// Adds a built-in model's tensors to a saver.
class BuiltInTensors {
public:
    explicit BuiltInTensors(const StoredModel& model) : outline_(*model.outline), names_(model.names) {
        names_.unused.clear();
        if (names_.experts != StoredNames::Experts::Split) names_.experts = StoredNames::Experts::Whole;
        left_ = names_.atRunTime(model.tensors);
        if (model.gather) left_ = model.gather(std::move(left_));
        if (!model.merged) return;
        const TensorIndex& adapted = model.merged->tensors;
        std::erase_if(left_, [&](const auto& entry) {
            return findStored(adapted, entry.first, names_.basePrefix) != adapted.end();
        });
        left_.insert(adapted.begin(), adapted.end());
        changes_ = takeUpdatesToMerge(model.merged->module, left_);
        unties_ = model.merged->isUntied;
        for (const std::vector<std::string>& group : outline_.tiedGroups()) noteChangedTies(group);
    }

    /// Whether the tensors that the config ties no longer agree.
    bool unties() const { return unties_; }

    void addTo(TensorSaver& saver) {
        std::map<std::string, TensorSaver::Names> groups;
        for (const std::vector<std::string>& group : outline_.tiedGroups()) groups[group.front()] = group;
        for (const OutlineModule& module : outline_.modules()) {
            for (const OutlineTensor& tensor : module.tensors) {
                if (tensor.name == tensor.storage)
                    addTied(saver, tensor.isTied ? groups.at(tensor.name) : TensorSaver::Names{tensor.name});
            }
        }
        // Another class may need them: a pooler, say, or a second head.
        for (const auto& [name, location] : left_) {
            if (!isStaleBuffer(name)) saver.add({names_.asStored(name)}, location);
        }
    }

private:
    void noteChangedTies(const std::vector<std::string>& group) {
        for (const std::string& name : group) {
            if (!changes_.contains(name)) continue;
            unties_ = true;
            const auto owner = outline_.find(std::string(parentPath(name)));
            if (group.size() > 2 && owner && outline_[*owner].demands.gathersRows)
                throw InputError(concat("The adapter cannot be merged into ", inQuotes(name),
                                        ", which other tables share. Save without merging."));
        }
    }

    /// Takes all copies of one tensor out of what is left, and saves the first.
    void addTied(TensorSaver& saver, const TensorSaver::Names& group) {
        std::optional<TensorLocation> first;
        TensorSaver::Names saved;
        for (const std::string& name : group) {
            saved.push_back(names_.asStored(name));
            const auto stored = findStored(left_, name, names_.basePrefix);
            if (stored == left_.end()) continue;
            if (!first) first = stored->second;
            left_.erase(stored);
        }
        if (!first) return;
        for (size_t index = 0; index < (unties_ ? group.size() : 1); ++index) {
            const auto change = changes_.find(group[index]);
            saver.add(unties_ ? TensorSaver::Names{saved[index]} : saved, *first,
                      change != changes_.end() ? change->second : nullptr);
        }
    }

    const Outline& outline_;
    StoredNames names_;
    TensorIndex left_;
    std::map<std::string, TensorSaver::Change> changes_;
    bool unties_ = false;
};

/// Left as it is unless something in it would no longer be true.
void updateSavedConfig(std::string& text, const SaveOptions& options, bool unties) {
    Json config = parseJson(text, model_file::config, DuplicateKeys::LastWins);
    if (config.erase("transformers_weights") == 0 && options.dtype.empty() && !unties) return;
    // In T5 that key also says whether the decoder's output is scaled, and differing copies untie the head.
    if (unties && config.value("model_type", Json()) != "t5") config["tie_word_embeddings"] = false;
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
    bool unties = false;
    if (model.outline != nullptr) {
        BuiltInTensors tensors(model);
        tensors.addTo(saver);
        unties = tensors.unties();
    } else {
        // Only its architecture knows which copy of a tied tensor may be left out.
        for (const auto& [name, location] : model.tensors) saver.add({name}, location);
    }
    auto& texts = model.companions.texts;
    if (const auto config = texts.find(model_file::config); config != texts.end())
        updateSavedConfig(config->second, options, unties);
    return saver.write(
        {.otherFiles = std::move(texts),
         .copies = std::move(model.companions.copies),
         .isWholeModel = true,
         .isSource = [&](const std::filesystem::path& path) { return isSameFileAsAny(path, model.files); }});
}

}  // namespace layerlane
