#include "core/engine/files/hub_refresh.h"

#include "core/base/strings.h"
#include "core/engine/files/adapter_files.h"

namespace layerlane {

void refreshFromHub(const ModelReference& model, const Progress& progress) {
    const AdaptedFiles files(model, progress, HubCommit::Newest);
    const bool usesHub = model.kind == ModelReference::Kind::Hub || files.summary().isOnHub ||
                         files.summary().base.kind == ModelReference::Kind::Hub;
    if (!usesHub)
        throw InputError(
            concat(inQuotes(model.location), " is not from the Hub, so there is nothing to refresh."));
}

}  // namespace layerlane
