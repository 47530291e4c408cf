#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/models/model.h"

// Which head a config asks for on its family's stack of layers.
namespace layerlane {

enum class Head : uint8_t {
    /// The family's usual head, which is also used if the config names no class.
    Usual,
    SequenceClassifier,
    None
};

/// The names of a family's classes in transformers, by head. An empty name means that the head is not
/// supported.
struct HeadClasses {
    std::string usual;
    std::string sequenceClassifier;
    std::string headless;
    /// Endings of other class names that mean the usual head, such as "ForCausalLM".
    std::vector<std::string> usualEndings;

    const std::string& of(Head head) const {
        return head == Head::Usual ? usual : head == Head::None ? headless : sequenceClassifier;
    }
};

/// The head that the config's "architectures" asks for. Throws NotBuiltIn, naming the class, if it is none of
/// `classes`.
Head readHead(const JsonView& config, const ModelOptions& options, const HeadClasses& classes);

/// Returns the stack to which the family adds its embeddings and layers. That is a new child of `model`, or
/// `model` itself if it has no head.
Stack& addBase(Model& model, Head head, const std::string& className);

/// For a classifier's head, which sees one position of each sequence.
constexpr CallPattern oncePerSequence{1, false};

/// Reads the labels of a classifier, and what its scores mean, into `traits`.
void readLabels(const JsonView& config, ModelTraits& traits);

/// Builds the root and the head of a decoder-only model, for whichever head its config names. The family adds
/// its layers to base(), and then calls finish(). If the options have a Wrapping, the root is that of the
/// vision-language model, with its towers.
class DecoderFrame {
public:
    /// `generator` is the name of the family's class that generates text, and `baseClass` that of its class
    /// without a head.
    DecoderFrame(const JsonView& config, const ModelOptions& options, ModelTraits traits,
                 const std::string& generator, const std::string& baseClass);

    Stack& base() const { return *base_; }

    /// The settings of the head, which apply only if the model generates text.
    struct Generator {
        /// The embedding whose weight the head shares, or null.
        Module* table = nullptr;
        bool bias = false;
        /// Steps to apply to the logits.
        Steps afterwards;
    };
    /// Adds the head and hands over the model. `width` is the number of elements in each token of the base's
    /// output.
    std::unique_ptr<Model> finish(int64_t width, const Generator& generator);

private:
    void startAlone(const JsonView& config, const ModelOptions& options, ModelTraits traits,
                    const HeadClasses& classes);
    void startWrapped(const JsonView& config, const ModelOptions& options, ModelTraits traits,
                      const HeadClasses& textClasses);
    void finishWrapping();

    const Wrapping* wrapping_;
    Head head_ = Head::Usual;
    bool hasPadToken_ = false;
    std::unique_ptr<Model> model_;
    Stack* base_ = nullptr;
    /// The module that gets the head, and its child that is or holds `base_`.
    Stack* headOwner_ = nullptr;
    Stack* body_ = nullptr;
};

}  // namespace layerlane
