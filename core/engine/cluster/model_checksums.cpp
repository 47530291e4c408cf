#include "core/engine/cluster/model_checksums.h"

#include "core/base/strings.h"
#include "core/checkpoint/checksum.h"
#include "core/checkpoint/sharing/tensor_checksum.h"

namespace layerlane {
namespace {

std::string checksumOfConfig(const OpenModel& model) {
    // With its keys in order, and without those that only tell who saved it.
    nlohmann::json config = nlohmann::json::parse(dumpJson(model.config().json()));
    for (const char* key : {"_name_or_path", "transformers_version"}) config.erase(key);
    return Checksum()
        .add(concat(config.dump(), model.summary().dtype, model.outline().sizeWithoutDraft()))
        .finish();
}

}  // namespace

std::vector<TensorLocation> planesOf(const OpenModel& model, ModuleId root) {
    std::vector<TensorLocation> planes;
    for (const ModuleId id : model.outline().subtree(root)) {
        for (const OutlineTensor& tensor : model.outline()[id].tensors) {
            const std::shared_ptr<const TensorLocation> location = model.locate(tensor.name);
            if (!location) continue;
            planes.push_back(*location);
            if (location->sidePlanes)
                planes.insert(planes.end(), location->sidePlanes->begin(), location->sidePlanes->end());
        }
    }
    return planes;
}

std::vector<std::string> checksumsOf(const OpenModel& model, const std::vector<int64_t>& blocks,
                                     const Progress& progress) {
    const Outline& outline = model.outline();
    const std::vector<ModuleId>& all = outline[outline.blockList()].children;
    std::vector<std::string> sums{checksumOfConfig(model)};
    // A copy with fewer blocks differs in its config.
    if (!blocks.empty() && blocks.back() >= std::ssize(all)) return sums;
    int64_t total = 0;
    for (const int64_t block : blocks) {
        for (const TensorLocation& plane : planesOf(model, all.at(block))) total += plane.bytes;
    }
    int64_t done = 0;
    const auto report = [&](int64_t bytes) {
        progress.report("Checking the copy of the model", done += bytes, total);
    };
    for (const int64_t block : blocks) sums.push_back(checksumOf(planesOf(model, all[block]), report));
    return sums;
}

}  // namespace layerlane
