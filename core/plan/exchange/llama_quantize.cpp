#include <algorithm>
#include <map>
#include <set>

#include "core/base/module_path.h"
#include "core/checkpoint/gguf/gguf_names.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/model/adapter_summary.h"
#include "core/plan/model/llama_cpp_layers.h"
#include "core/plan/stored_form.h"
#include "core/plan/stored_summary.h"

namespace layerlane {
namespace {

/// What every matrix gets that no argument names.
constexpr std::string_view usualType = "q8_0";

class QuantizeWriter {
public:
    explicit QuantizeWriter(const Layout& layout) : layout_(layout), outline_(layout.outline()) {}

    ExportedPlan write() {
        const LlamaCppLayers layers(outline_);
        for (const ModuleId id : layers.others) addOuterMatrix(id);
        for (const LlamaCppLayers::Block& block : layers.blocks) addBlock(block.id);
        for (const auto& [tensor, numbers] : blocks_) {
            words_.push_back(concat(R"(--tensor-type '^blk\.)", oneOf(numbers), R"(\.)", tensor.first,
                                    R"(\.weight$=)", tensor.second, "'"));
        }
        if (isQuantised_) words_.insert(words_.begin(), "--allow-requantize");
        words_.emplace_back("model.gguf mix.gguf Q8_0");
        return {join(words_, " ") + "\n", notes()};
    }

private:
    bool holdsMatrix(ModuleId id) const {
        const OutlineModule& module = outline_[id];
        return module.needsPlace() && module.demands.takesRows && !isAdapterFactor(outline_, id);
    }

    std::string typeOf(ModuleId id) {
        const OutlineTensor& matrix = outline_[id].tensors.front();
        const Encoding encoding = StoredForm(outline_[id], matrix, layout_[id]).encoding;
        isQuantised_ = isQuantised_ || matrix.encoding;
        const std::string name = typeName(encoding, matrix.dtype);
        std::string type = lowered(name);
        if (type == "fp16" || type == "fp32") return "f" + type.substr(2);
        for (const std::string_view start : {"bf16", "mxfp4", "q", "iq", "tq"}) {
            if (type.starts_with(start)) return type;
        }
        foreignTypes_.insert(name);
        return std::string(usualType);
    }

    void addOuterMatrix(ModuleId id) {
        if (!holdsMatrix(id)) return;
        const OutlineModule& module = outline_[id];
        const std::string_view own = lastSegment(module.path);
        const std::string_view name = outline_.naming() == Naming::Gguf ? own : ggufNameOf(own).value_or("");
        if (name == "token_embd") {
            words_.push_back("--token-embedding-type " + typeOf(id));
        } else if (name != "output") {
            unnamed_.push_back(id);
        } else if (!module.tensors.front().isTied) {
            words_.push_back("--output-tensor-type " + typeOf(id));
        }
    }

    std::optional<std::string> patternOf(ModuleId block, ModuleId id) const {
        if (outline_[id].expert >= 0)
            return std::string(ggufPatternOfExperts(lastSegment(outline_[id].path)));
        const std::optional<std::string_view> name = ggufNameInBlock(outline_, block, id);
        return name ? literalPattern(*name) : std::nullopt;
    }

    void addBlock(ModuleId block) {
        std::map<std::string, std::string> types;
        layout_.forEachKind(block, [&](ModuleId id, int64_t /*copies*/) {
            if (!holdsMatrix(id)) return;
            const std::optional<std::string> pattern = patternOf(block, id);
            if (!pattern) return unnamed_.push_back(id);
            const std::string type = typeOf(id);
            if (types.try_emplace(*pattern, type).first->second != type) overruled_.push_back(id);
        });
        for (const auto& [pattern, type] : types) {
            if (type != usualType) blocks_[{pattern, type}].emplace_back(lastSegment(outline_[block].path));
        }
    }

    std::vector<std::string> notes() const {
        std::vector<std::string> notes{
            isQuantised_
                ? "The model is quantised already. A mix that is made from its 16-bit original loses less."
                : "model.gguf stands for the model in 16 bits, as convert_hf_to_gguf.py writes it."};
        if (!foreignTypes_.empty())
            notes.push_back(concat("GGUF has no ", join({foreignTypes_.begin(), foreignTypes_.end()}, " or "),
                                   ", so those matrices get Q8_0."));
        if (!unnamed_.empty())
            notes.push_back(concat("The GGUF name of ", listModules(outline_, unnamed_),
                                   " is not known, so it gets Q8_0."));
        if (!overruled_.empty())
            notes.push_back(concat("GGUF keeps ", listModules(outline_, overruled_),
                                   " in one tensor with earlier matrices, whose type it gets."));
        return notes;
    }

    const Layout& layout_;
    const Outline& outline_;
    std::vector<std::string> words_;
    /// The numbers of the blocks in which a tensor has a type. No two patterns match one tensor, since
    /// releases differ in which of them would count.
    std::map<std::pair<std::string, std::string>, std::vector<std::string>> blocks_;
    std::set<std::string> foreignTypes_;
    std::vector<ModuleId> unnamed_;
    std::vector<ModuleId> overruled_;
    bool isQuantised_ = false;
};

}  // namespace

ExportedPlan llamaQuantizeArguments(const Layout& layout) {
    return QuantizeWriter(layout).write();
}

}  // namespace layerlane
