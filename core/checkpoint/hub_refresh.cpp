#include "core/checkpoint/hub_refresh.h"

#include "core/base/strings.h"
#include "core/checkpoint/hub.h"

namespace layerlane {

void refreshFromHub(const ModelReference& model, const Progress& progress) {
    const auto address =
        model.kind == ModelReference::Kind::Hub ? HubAddress::parse(model.location) : std::nullopt;
    if (!address)
        throw InputError(
            concat(inQuotes(model.location), " is not from the Hub, so there is nothing to refresh."));
    HubRepository(*address, HubSettings::fromEnvironment(), progress).refresh();
}

}  // namespace layerlane
