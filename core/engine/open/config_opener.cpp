#include "core/base/strings.h"
#include "core/engine/open/openers.h"

namespace layerlane {
namespace {

class ConfigOpener final : public Opener {
public:
    ConfigOpener(Architecture architecture, std::string whyNoWeights)
        : architecture_(std::move(architecture)), whyNoWeights_(std::move(whyNoWeights)) {}

    void open(const ModelSource& source, ModelContents& contents) override {
        const bool wantsWeights = source.download() != Download::Nothing;
        if (source.config().json.is_null() || (source.files().isOffline() && wantsWeights))
            throw InputError(whyNoWeights_);
        const std::string obstacle = architecture_.isBuilt() ? whyNoWeights_ : architecture_.obstacle();
        if (!architecture_.isBuilt()) architecture_.rebuildForSizes();
        if (!architecture_.isBuilt())
            throw InputError(concat(obstacle,
                                    " A config alone does not say which tensors such a model has, so it can "
                                    "be planned only from its weights, but ",
                                    whyNoWeights_));
        architecture_.moveInto(contents);
        contents.readiness = Readiness::WithoutWeights;
        contents.summary.whyItCannotRun = "The model can be inspected and planned but not run. " + obstacle;
        source.fetchCompanions(contents);
    }

    std::unique_ptr<Model> buildModules() const override { return architecture_.buildModules(); }

    SavedModel save(const ModelContents& contents, const SaveOptions& /*options*/,
                    const Progress& /*progress*/) const override {
        throw InputError(contents.summary.whyItCannotRun);
    }

private:
    Architecture architecture_;
    std::string whyNoWeights_;
};

}  // namespace

std::unique_ptr<Opener> configOpener(Architecture architecture, std::string whyNoWeights) {
    return std::make_unique<ConfigOpener>(std::move(architecture), std::move(whyNoWeights));
}

}  // namespace layerlane
