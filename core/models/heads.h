#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/models/model.h"

// Which head a config asks for on its family's stack of layers.
namespace layerlane {

enum class Head : uint8_t {
    /// The one that the family is known by, which a config that names no class gets.
    Usual,
    SequenceClassifier,
    None
};

/// A family's classes in transformers. One that is empty is not built in.
struct HeadClasses {
    std::string usual;
    std::string sequenceClassifier;
    std::string headless;
    /// How the names of the classes end that compute what `usual` does.
    std::vector<std::string> usualEndings;

    const std::string& of(Head head) const {
        return head == Head::Usual ? usual : head == Head::None ? headless : sequenceClassifier;
    }
};

/// Throws NotBuiltIn, naming the class, if the config's is none of these.
Head readHead(const JsonView& config, const ModelOptions& options, const HeadClasses& classes);

/// The stack that takes the embeddings and the layers: a new child of the model, or the model itself if it
/// has no head.
Stack& addBase(Model& model, Head head, const std::string& className);

/// For a classifier's head, which sees one position of each sequence.
constexpr CallPattern oncePerSequence{1, false};

/// Reads the labels of a classifier, and what its scores mean, into `traits`.
void readLabels(const JsonView& config, ModelTraits& traits);

/// A decoder under whichever head its config names. The family fills base() and then calls finish().
class DecoderFrame {
public:
    /// `generator` is the class that continues text, and `baseClass` the one with no head.
    DecoderFrame(const JsonView& config, const ModelOptions& options, ModelTraits traits,
                 const std::string& generator, const std::string& baseClass);

    Stack& base() const { return *base_; }

    /// What a model that continues text has after its base.
    struct Generator {
        /// The embedding that its head is tied to, or null.
        Module* table = nullptr;
        bool bias = false;
        Steps afterwards;
    };
    /// `width` is that of the base's output.
    std::unique_ptr<Model> finish(int64_t width, const Generator& generator);

private:
    Head head_ = Head::Usual;
    bool hasPadToken_ = false;
    std::unique_ptr<Model> model_;
    Stack* base_ = nullptr;
};

}  // namespace layerlane
