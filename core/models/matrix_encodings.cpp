#include "core/models/matrix_encodings.h"

#include <algorithm>

#include "core/base/module_path.h"
#include "core/nn/encodings.h"

namespace layerlane {
namespace {

LinearLayer asLinearLayer(const Module& module, const Weight& matrix, const StoredNames& names) {
    const std::string path = module.path();
    LinearLayer layer{{path}, matrix.peek().size(0), matrix.peek().size(1)};
    if (std::string stored = names.asStored(path); stored != path) layer.paths.push_back(std::move(stored));
    // A model without a head has no prefix, but its config may be that of one with a head.
    if (!isWithin(path, names.basePrefix)) layer.paths.push_back(joinPath(names.basePrefix, path));
    if (module.demands().makesLogits) layer.kind = LinearLayer::Kind::Head;
    if (module.className().ends_with("Router")) layer.kind = LinearLayer::Kind::Router;
    return layer;
}

}  // namespace

void setMatrixEncodings(Model& model, const ModelOptions& options) {
    const StoredNames& names = model.traits().names;
    const QuantisationConfig& quantisation = model.materials().quantisation;
    if (const auto& stored = options.stored) {
        adoptEncodings(model, [&](const std::string& name, const Module& /*owner*/, const Weight& matrix) {
            const auto found = findStored(*stored, name, names.basePrefix);
            const bool isThere = found != stored->end() && found->second.shape == matrix.peek().sizes();
            return isThere ? found->second.encoding : Encoding();
        });
    } else if (!quantisation.name.empty()) {
        adoptEncodings(model, [&](const std::string& /*name*/, const Module& owner, const Weight& matrix) {
            const bool isOwnLinear = dynamic_cast<const Linear*>(&owner) != nullptr && !matrix.isTied();
            return isOwnLinear ? quantisation.encodingOf(asLinearLayer(owner, matrix, names)) : Encoding();
        });
    }
}

std::string quantisationOf(Model& model) {
    const std::string& name = model.materials().quantisation.name;
    const auto isEncoded = [](const Module* module) {
        const std::vector<Weight*> weights = module->weights();
        return !weights.empty() && weights.front()->encoding();
    };
    return !name.empty() && std::ranges::any_of(model.subtree(), isEncoded) ? name : "";
}

}  // namespace layerlane
