#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "core/dispatch/sources/offload_folder.h"
#include "core/dispatch/streaming/weight_streamer.h"
#include "core/nn/weight.h"
#include "core/plan/stored_form.h"

namespace layerlane {

/// What all modules of a dispatched model share: where weights come from, and the way they travel.
struct WeightStore {
    /// The first of a process warns of a kernel on which runs can hang.
    WeightStore();

    /// Null if the weights exist only in the model.
    std::shared_ptr<WeightSource> checkpoint;
    /// Null if none was given.
    std::shared_ptr<OffloadFolder> offloadFolder;
    bool offloadIndexIsStale = false;
    /// Opened when it is first needed.
    std::unique_ptr<TensorCache> converted;
    /// While this plan has been applied.
    bool cacheHasFailed = false;
    bool pinningHasFailed = false;
    /// By storage name. The modules that use a tensor keep it alive.
    std::map<std::tuple<std::string, Lane, Precision>, std::weak_ptr<ResidentRows>> resident;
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
        Placement placement;
        StoredForm form;
        /// Whether it is an expert's.
        bool isRouted = false;
    };

    /// Claims the resident tensors that exist already, so that evicting their present users keeps them.
    LaneWeights(std::shared_ptr<WeightStore> store, const std::vector<Item>& items);

    /// Loads the resident weights, and writes out those that must be read from a file and are in none.
    void load();

    bool contains(const std::string& name) const override;
    at::Tensor read(const std::string& name) const override;
    std::shared_ptr<const TensorLocation> locate(const std::string& name) const override;
    at::Tensor borrow(const std::string& name, c10::Device device) override;
    void giveBack(const at::Tensor& borrowed) noexcept override { store_->streamer.giveBack(borrowed); }
    void expect(const std::string& name) override { store_->streamer.expect(entries_.at(name).kept); }
    std::shared_ptr<const StoredMatrix> matrix(const std::string& name, c10::Device device) override;

private:
    struct Entry {
        Item item;
        KeptWeight kept;
    };

    void writeOut(Entry& entry) const;
    void cacheConverted(DiskRows& weight) const;

    std::shared_ptr<WeightStore> store_;
    std::map<std::string, Entry> entries_;
};

}  // namespace layerlane
