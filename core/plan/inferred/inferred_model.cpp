#include "core/plan/inferred/inferred_model.h"

#include <algorithm>

#include "core/base/module_path.h"
#include "core/plan/inferred/config_hints.h"
#include "core/plan/inferred/gguf_hints.h"
#include "core/plan/inferred/inferred_decoder.h"
#include "core/plan/inferred/name_tree.h"
#include "core/plan/model/workload.h"

namespace layerlane {
namespace {

/// A wider matrix is no Linear, and its activations would swamp the estimate.
constexpr int64_t widestGuessedMatrix = 1 << 24;

/// Of the types that `counts`, the one that holds the most bytes.
std::string commonestDType(const TensorIndex& tensors, const std::function<bool(const DType&)>& counts) {
    std::map<std::string_view, int64_t> bytes;
    for (const auto& [name, tensor] : tensors) {
        if (counts(tensor.dtype)) bytes[tensor.dtype.name] += tensor.bytes;
    }
    const auto most = std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; });
    return most == bytes.end() ? "" : std::string(most->first);
}

bool holdsGuessableMatrix(const OutlineModule& module) {
    if (module.tensors.empty() || !module.tensors.front().name.ends_with("weight")) return false;
    const std::vector<int64_t>& shape = module.tensors.front().shape;
    return shape.size() == 2 &&
           std::ranges::all_of(shape, [](int64_t size) { return size > 0 && size <= widestGuessedMatrix; });
}

class ModelGuesser {
public:
    ModelGuesser(const Checkpoint& checkpoint, const Json& config, const std::string& dtype)
        : checkpoint_(checkpoint),
          isGguf_(checkpoint.format == Checkpoint::Format::Gguf),
          hints_(isGguf_ ? ggufHintsOf(checkpoint)
                         : ConfigHints(checkpoint.format == Checkpoint::Format::Pipeline ? checkpoint.config
                                                                                         : config)),
          modules_(modulesFromNames(checkpoint.tensors)) {
        std::string computed = !dtype.empty() ? dtype : hints_.dtype;
        if (computed.empty()) computed = commonestDType(checkpoint.tensors, &DType::isComputeType);
        // llama.cpp computes in float32, and keeps its cache in 16 bits.
        itemBytes_ = isGguf_ || computed == "float32" || computed.empty() ? 4 : 2;
        cacheItemBytes_ = isGguf_ ? 2 : itemBytes_;
        summary_.dtype = isGguf_ || computed.empty()
                             ? commonestDType(checkpoint.tensors, [](const DType&) { return true; })
                             : computed;
        if (!dtype.empty() && !isGguf_ && hints_.quantisation.empty()) convertTo(dtype);
    }

    ModelSummary summary() {
        nameClasses();
        addTiedHead();
        for (OutlineModule& module : modules_) guessDemands(module);
        const Gaps gaps = describeRun();
        summary_.modelType = hints_.modelType;
        summary_.vocabulary = hints_.vocabulary;
        summary_.positionLimit = hints_.positions > 0 ? hints_.positions : RunShape::mostTokens;
        summary_.format = checkpoint_.formatName();
        summary_.quantisation = hints_.quantisation;
        summary_.outline = Outline(std::move(modules_), naming());
        summary_.outline.setGaps(gaps);
        noteUnknowns(gaps);
        return std::move(summary_);
    }

private:
    void convertTo(const std::string& dtype) {
        for (OutlineModule& module : modules_) {
            for (OutlineTensor& tensor : module.tensors) {
                const DType stored = DType::named(tensor.dtype).value_or(DType());
                if (!stored.isWideFloat()) continue;
                tensor.bytes = tensor.bytes / (stored.bits / 8) * itemBytes_;
                tensor.dtype = dtype;
            }
        }
    }

    void nameClasses() {
        const std::string& name = !hints_.className.empty() ? hints_.className : hints_.modelType;
        modules_.front().className = name.empty() ? "Checkpoint" : name;
        const auto components = checkpoint_.config.find("components");
        if (components == checkpoint_.config.end()) return;
        for (OutlineModule& module : modules_) {
            if (module.path.find('.') == std::string::npos && components->contains(module.path))
                module.className = components->at(module.path).get<std::string>();
        }
    }

    /// A head that is tied to the embedding is not saved, but it runs, and a device map must name it.
    void addTiedHead() {
        const auto isTokenTable = [&](const OutlineModule& module) {
            return holdsGuessableMatrix(module) && isNamedLikeTable(lastSegment(module.path)) &&
                   (isGguf_ ? module.path == "token_embd"
                            : module.tensors.front().shape[0] == hints_.vocabulary);
        };
        const auto table = std::ranges::find_if(modules_, isTokenTable);
        const bool hasHead = hints_.generates && !hints_.className.ends_with("ForConditionalGeneration");
        if (!hasHead || table == modules_.end() || std::ranges::any_of(modules_, &isHead)) return;
        const std::string path = isGguf_ ? "output" : "lm_head";
        if (std::ranges::count(modules_, path, &OutlineModule::path) > 0) return;
        OutlineTensor tensor = table->tensors.front();
        tensor.name = path + ".weight";
        OutlineModule& head = modules_.emplace_back();
        head.path = path;
        head.className = "Module";
        head.tensors.push_back(std::move(tensor));
    }

    static bool isHead(const OutlineModule& module) {
        // A part that is a number is that of a block.
        return !module.tensors.empty() && isNamedLikeHead(lastSegment(module.path)) &&
               std::ranges::none_of(split(module.path, '.'),
                                    [](const std::string& part) { return parseInteger(part).has_value(); });
    }

    void guessDemands(OutlineModule& module) const {
        ModuleDemands& demands = module.demands;
        if (module.role != ModuleRole::Plain) return;
        demands.inputBytes = demands.outputBytes = hints_.hidden * itemBytes_;
        demands.cpuWorkingBytes = demands.gpuWorkingBytes = 3 * demands.outputBytes;
        // Packed matrices have shapes of their own devising.
        if (!holdsGuessableMatrix(module) || lastSegment(module.tensors.front().name) != "weight" ||
            module.tensors.front().shape[1] == 1)
            return;
        const std::vector<int64_t>& shape = module.tensors.front().shape;
        demands.takesRows = true;
        demands.gathersRows = isNamedLikeTable(lastSegment(module.path));
        demands.makesLogits = isHead(module);
        demands.inputBytes = demands.gathersRows ? 8 : shape[1] * itemBytes_;
        demands.outputBytes = shape[demands.gathersRows ? 1 : 0] * itemBytes_;
        // Its caller holds its input, and as a rule one more result of that size.
        demands.cpuWorkingBytes = demands.gpuWorkingBytes =
            demands.outputBytes * (demands.makesLogits || demands.gathersRows ? 1 : 2) + demands.inputBytes;
    }

    /// Low-rank factors without a model's table of tokens.
    bool isAdapter() const {
        return std::ranges::any_of(
                   checkpoint_.tensors,
                   [](const auto& entry) { return entry.first.find(".lora_") != std::string::npos; }) &&
               std::ranges::none_of(modules_,
                                    [](const OutlineModule& module) { return module.demands.gathersRows; });
    }

    Gaps describeRun() {
        if (checkpoint_.format == Checkpoint::Format::Pipeline) {
            return {
                "No times are predicted, because a pipeline's depend on its number of steps and on the size "
                "of its pictures.",
                "Only its weights are counted, because what else a pipeline needs depends on the size of its "
                "pictures."};
        }
        if (isAdapter()) {
            return {"No times are predicted, because an adapter does not run without its base.",
                    "Only the adapter's own weights are counted, and not its base's."};
        }
        return describeDecoder(modules_, hints_, naming(), {itemBytes_, cacheItemBytes_});
    }

    Naming naming() const { return isGguf_ ? Naming::Gguf : Naming::Stored; }

    /// The gaps come first, since they matter most.
    void noteUnknowns(const Gaps& gaps) {
        std::vector<std::string>& notes = summary_.unknowns;
        for (const std::string& gap : {gaps.memory, gaps.times}) {
            if (!gap.empty()) notes.push_back(gap);
        }
        if (gaps.memory.empty() && hints_.hasUnplacedWindow)
            notes.emplace_back(
                "It is not known which layers have its sliding window, so each is taken to keep all tokens.");
        notes.emplace_back(
            isGguf_
                ? "Its modules have GGUF's names, and its memory is counted as llama.cpp would run it. Its "
                  "working memory and any times are estimates from its tensors' shapes."
                : "Its modules have the names of its tensors on disk, which may differ at run time, and "
                  "their "
                  "order is a guess. Its working memory and any times are estimates from its tensors' "
                  "shapes.");
        if (!hints_.quantisation.empty())
            notes.emplace_back(
                "Its sizes are those of its quantised tensors; packed ones count as fewer parameters than "
                "they hold.");
        if (checkpoint_.format == Checkpoint::Format::OffloadFolder)
            notes.emplace_back(
                "An offload folder holds only the weights that were on disk, which may not be the whole "
                "model.");
    }

    const Checkpoint& checkpoint_;
    bool isGguf_;
    ConfigHints hints_;
    std::vector<OutlineModule> modules_;
    int64_t itemBytes_ = 4;
    int64_t cacheItemBytes_ = 4;
    ModelSummary summary_;
};

}  // namespace

ModelSummary inferModel(const Checkpoint& checkpoint, const Json& config, const std::string& dtype) {
    if (std::ranges::all_of(checkpoint.tensors, [](const auto& entry) { return entry.second.bytes == 0; }))
        throw InputError(
            concat(utf8(checkpoint.file), " holds no weights. Choose the file that has the model's."));
    return ModelGuesser(checkpoint, config, dtype).summary();
}

}  // namespace layerlane
