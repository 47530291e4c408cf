#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/dispatch/offload_folder.h"
#include "core/dispatch/weight_streamer.h"
#include "core/nn/weight.h"

namespace layerlane {

/// What all modules of a dispatched model share: where weights come from, and the way they travel.
struct WeightStore {
    /// Null if the weights exist only in the model.
    std::shared_ptr<WeightSource> checkpoint;
    /// Null if none was given.
    std::shared_ptr<OffloadFolder> offloadFolder;
    bool offloadIndexIsStale = false;
    /// The CPU lane, by storage name. The modules that use a tensor keep it alive.
    std::map<std::string, std::weak_ptr<at::Tensor>> inMemory;
    WeightStreamer streamer;
};

/// One hooked module's weights on their lanes.
class LaneWeights final : public WeightSource {
public:
    struct Item {
        const Weight* weight;
        /// From the hooked module, from the model's root, and of the first of its tied group.
        std::string name;
        std::string fullName;
        std::string storage;
        Lane lane;
    };

    /// Claims the CPU-lane tensors that exist already, so that evicting their present users keeps them.
    LaneWeights(std::shared_ptr<WeightStore> store, const std::vector<Item>& items);

    /// Loads the CPU lane, and writes out disk-lane weights that exist in no file.
    void load();

    bool contains(const std::string& name) const override;
    at::Tensor read(const std::string& name) const override;
    at::Tensor borrow(const std::string& name, c10::Device device) override;
    void giveBack(const at::Tensor& borrowed) noexcept override { store_->streamer.giveBack(borrowed); }

private:
    struct Entry {
        Item item;
        std::shared_ptr<at::Tensor> inMemory;
        /// Null while the weight is in no file.
        std::shared_ptr<const DiskWeight> onDisk;
    };

    std::shared_ptr<WeightStore> store_;
    std::map<std::string, Entry> entries_;
};

}  // namespace layerlane
