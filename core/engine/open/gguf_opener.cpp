#include <algorithm>
#include <array>
#include <set>

#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/checkpoint/adapter/adapter_tensors.h"
#include "core/checkpoint/formats/gguf_tokenizer_keys.h"
#include "core/checkpoint/gguf/gguf_model.h"
#include "core/dispatch/sources/checkpoint_weights.h"
#include "core/engine/open/openers.h"
#include "core/inputs/text/gguf_special_tokens.h"
#include "core/inputs/tokenizer_source.h"
#include "core/nn/outline_of.h"
#include "core/plan/inferred/gguf_hints.h"

namespace layerlane {
namespace {

/// Throws NotBuiltIn unless the file has just the tensors that the modules have. llama.cpp uses whatever it
/// finds, such as a bias, so leaving one out could change the answer.
void requireSameTensors(const Outline& outline, const GgufModel& gguf, const std::string& file) {
    std::set<std::string_view> wanted;
    for (const OutlineModule& module : outline.modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            if (isFactorTensor(tensor.name)) continue;
            const auto stored = gguf.tensors.find(tensor.storage);
            if (stored == gguf.tensors.end())
                throw NotBuiltIn(concat(file, " has no tensor for ", inQuotes(tensor.name), "."));
            if (stored->second.shape != tensor.shape)
                throw NotBuiltIn(concat(file, " holds ", inQuotes(gguf.storedNames.at(tensor.storage)),
                                        " with shape ", formatShape(stored->second.shape),
                                        ", but its keys call for ", formatShape(tensor.shape), "."));
            wanted.insert(stored->first);
        }
    }
    for (const auto& [name, stored] : gguf.storedNames) {
        if (!wanted.contains(name))
            throw NotBuiltIn(concat(file, " holds ", inQuotes(stored), ", which is not built in for ",
                                    outline[rootModule].className, "."));
    }
}

/// An adapter is made for transformers' layout, so it may only add to outputs that are in that order.
void requireOnlyFactors(const Adapter& adapter) {
    constexpr std::array reordered{".query_key_value.", ".linear_attn.", ".kv_b_proj.", ".mixer.q_proj.",
                                   ".mixer.k_proj."};
    for (const auto& entry : adapter.tensors()) {
        const std::string& name = entry.first;
        const auto isInName = [&](const char* part) { return name.find(part) != std::string::npos; };
        if (!isFactorTensor(name) || std::ranges::any_of(reordered, isInName))
            throw NotBuiltIn(concat("The adapter holds ", inQuotes(name),
                                    ", which cannot be applied to a GGUF. ",
                                    "Give it the model that it was trained on."));
    }
}

/// The tokenizer of a file that is still on the Hub has a size, but cannot be read.
std::shared_ptr<const TokenizerSource> tokenizerInside(const Checkpoint& checkpoint) {
    GgufVocabulary vocabulary = vocabularyOf(checkpoint.metadata);
    if (checkpoint.metadata.file->isRemote()) {
        const auto refuse = [](const auto& /*visit*/) {
            throw InputError("The model was opened without its weights. Open it again to download them.");
        };
        vocabulary.tokens.forEach = vocabulary.merges.forEach = refuse;
        vocabulary.scores.forEach = vocabulary.types.forEach = refuse;
    }
    return TokenizerSource::inGguf(std::move(vocabulary));
}

class GgufOpener final : public Opener {
public:
    explicit GgufOpener(Checkpoint checkpoint) : checkpoint_(std::move(checkpoint)) {}

    void open(const ModelSource& source, ModelContents& contents) override {
        const std::string projector = source.files().findProjector(checkpoint_.isRemote());
        contents.config = {checkpoint_.config, utf8(checkpoint_.file)};
        std::string obstacle = bindWeights(source, contents);
        if (obstacle.empty() && checkpoint_.isRemote() && source.download() != Download::Nothing) {
            checkpoint_ = source.files().readCheckpoint(source.files().origin().file, true);
            obstacle = bindWeights(source, contents);
        }
        const bool isRemote = source.isRemote(checkpoint_);
        if (architecture_) {
            architecture_->moveInto(contents);
            contents.summary.quantisation = quantisation_;
            contents.readiness = isRemote ? Readiness::AwaitsDownload : Readiness::Ready;
        } else {
            contents.summary = source.inferSummary(checkpoint_, obstacle);
        }
        contents.summary.draftBlocks = draftBlocksOf(checkpoint_.metadata);
        if (!projector.empty())
            contents.summary.unknowns.push_back(
                concat(inQuotes(projector), " lies beside it, for pictures or sound. Layerlane does not use ",
                       "that file, and does not count its memory."));
        if (isRemote) {
            // Remote tensors served for their sizes, and nothing may read them from now on.
            if (architecture_) architecture_->forgetTensors();
            contents.weights.reset();
        }
        if (!source.adapterBringsTokenizer()) contents.tokenizer = tokenizerInside(checkpoint_);
        checkpoint_.metadata = {};
        source.addCheckpoint(std::move(checkpoint_), contents);
    }

    std::unique_ptr<Model> buildModules() const override {
        return architecture_ ? architecture_->buildModules() : Opener::buildModules();
    }

    SavedModel save(const ModelContents& /*contents*/, const SaveOptions& /*options*/,
                    const Progress& /*progress*/) const override {
        throw InputError(
            "A GGUF model cannot be saved as a folder for transformers. Save the model that it was made "
            "from.");
    }

private:
    /// Builds the modules and sets the contents' config and weights, or else gives why the file cannot run.
    /// Whatever is wrong with its keys, it can still be planned from its tensors' names.
    std::string bindWeights(const ModelSource& source, ModelContents& contents) {
        architecture_.reset();
        contents.weights.reset();
        const std::string file = utf8(checkpoint_.file);
        try {
            GgufModel gguf(checkpoint_.metadata, checkpoint_.tensors);
            if (source.adapter()) requireOnlyFactors(*source.adapter());
            if (!checkpoint_.isRemote()) {
                const GgufSpecialTokens special(vocabularyOf(checkpoint_.metadata));
                contents.stopTokens.assign(special.stops.begin(), special.stops.end());
            }
            const ModelConfig config{std::move(gguf.config), file};
            Architecture architecture(config, source, Architecture::Matrices::Gguf);
            if (!architecture.isBuilt()) return architecture.obstacle();
            architecture.rebuildFor(gguf.tensors);
            if (!architecture.isBuilt()) return architecture.obstacle();
            const Outline outline = outlineOf(architecture.module());
            requireSameTensors(outline, gguf, file);
            contents.weights =
                std::make_shared<CheckpointWeights>(outline, *architecture.options().stored, file, "");
            contents.config = config;
            quantisation_ = gguf.quantisation;
            architecture_ = std::move(architecture);
            return "";
        } catch (const InputError& error) {
            return error.what();
        }
    }

    Checkpoint checkpoint_;
    /// Nothing if the file cannot run.
    std::optional<Architecture> architecture_;
    std::string quantisation_;
};

}  // namespace

std::unique_ptr<Opener> ggufOpener(Checkpoint checkpoint) {
    return std::make_unique<GgufOpener>(std::move(checkpoint));
}

}  // namespace layerlane
