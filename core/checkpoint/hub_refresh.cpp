#include "core/checkpoint/hub_refresh.h"

#include "core/base/strings.h"
#include "core/checkpoint/hub.h"

namespace layerlane {

void refreshFromHub(const ModelReference& model, const Progress& progress) {
    std::vector<std::string> locations;
    if (model.kind == ModelReference::Kind::Hub) locations.push_back(model.location);
    if (model.adapter.kind == AdapterChoice::Kind::Hub) locations.push_back(model.adapter.location);
    if (locations.empty())
        throw InputError(
            concat(inQuotes(model.location), " is not from the Hub, so there is nothing to refresh."));
    for (const std::string& location : locations) {
        if (const auto address = HubAddress::parse(location))
            HubRepository(*address, HubSettings::fromEnvironment(), progress).refresh();
    }
}

}  // namespace layerlane
