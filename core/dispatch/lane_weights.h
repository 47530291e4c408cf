#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "core/dispatch/dispatcher.h"
#include "core/dispatch/sources/offload_folder.h"
#include "core/dispatch/streaming/weight_streamer.h"
#include "core/nn/weight.h"
#include "core/plan/stored_form.h"

namespace layerlane {

/// The state that all hooks of one dispatched model share: where its weights come from, which are in memory,
/// and the streamer that fetches the rest.
struct WeightStore {
    /// The first store in a process warns if runs are known to hang on this operating system's kernel.
    WeightStore();

    /// DispatchOptions::checkpoint. Null if the weights exist only in the model.
    std::shared_ptr<WeightSource> checkpoint;
    /// Null if DispatchOptions gave no offload folder.
    std::shared_ptr<OffloadFolder> offloadFolder;
    /// Whether weights have been written to the offload folder since its index was saved.
    bool offloadIndexIsStale = false;
    /// The cache of weights converted to a stored precision. Null until it is first needed.
    std::unique_ptr<TensorCache> converted;
    /// Whether that cache, pinning or packing has failed since the plan was applied, so that each warns only
    /// once.
    bool cacheHasFailed = false;
    bool pinningHasFailed = false;
    bool packingHasFailed = false;
    /// DispatchOptions::exactProducts.
    bool exactProducts = false;
    /// As Dispatcher::setUse().
    WeightUse use = WeightUse::Tokens;
    /// SpareMemory::forUnpacked, less what matrices that could not be packed have taken of it.
    std::map<Lane, int64_t> spare;
    int64_t& spareOn(Lane lane) { return spare.try_emplace(lane, INT64_MAX).first->second; }
    /// The weights that are in memory, by storage name, lane and form, so that tied weights share one
    /// copy. The modules that use an entry own it.
    std::map<std::tuple<std::string, Lane, Codec>, std::weak_ptr<ResidentRows>> resident;
    WeightStreamer streamer;
};

/// The WeightSource that the dispatcher gives to one module's hook. It serves each weight from the lane that
/// the plan keeps it on.
class LaneWeights final : public WeightSource {
public:
    /// One weight, and how the plan keeps it.
    struct Item {
        const Weight* weight;
        /// The weight's name relative to the hooked module.
        std::string name;
        /// Its name relative to the model's root.
        std::string fullName;
        /// The full name of the first weight of its tied group; `fullName` if it is not tied.
        std::string storage;
        Placement placement;
        StoredForm form;
        StandIn standIn;
        /// Whether it belongs to an expert, which is needed only when the router chooses it.
        bool isRouted = false;
        /// Set if that expert is a module of its own.
        std::optional<ExpertPart> ofExpert;
    };

    /// Loads nothing yet, but takes a share in those of the weights that are already in memory on the right
    /// lane. They then survive when the previous plan's hooks are removed.
    LaneWeights(std::shared_ptr<WeightStore> store, const std::vector<Item>& items);

    /// Loads the weights that the CPU and GPU lanes keep. Writes those that need a file and have none to the
    /// offload folder. Throws InputError if a weight has no values anywhere, or there is no such folder.
    void load();
    /// Loads those of an expert's weights that its cache has room for, and gives their size.
    int64_t stockShelf();

    bool contains(const std::string& name) const override;
    at::Tensor read(const std::string& name) const override;
    std::shared_ptr<const TensorLocation> locate(const std::string& name) const override;
    at::Tensor borrow(const std::string& name, c10::Device device) override;
    void giveBack(const at::Tensor& borrowed) noexcept override { store_->streamer.giveBack(borrowed); }
    void expect(const std::string& name) override { store_->streamer.expect(entries_.at(name).kept); }
    bool isAtHand(const std::string& name) const override {
        return store_->streamer.isAtHand(entries_.at(name).kept);
    }
    std::shared_ptr<const StoredMatrix> matrix(const std::string& name, c10::Device device) override;

private:
    struct Entry {
        Item item;
        KeptWeight kept;
        /// Null if it has none.
        std::shared_ptr<ResidentRows> standIn;
    };

    void writeOut(Entry& entry) const;
    void cacheConverted(const Entry& entry) const;
    void loadResident(Entry& entry) const;
    void loadPacked(const Entry& entry) const;
    void loadStandIn(Entry& entry) const;
    /// The stand-in while tokens are guessed, and otherwise the weight itself.
    KeptWeight inUse(const Entry& entry) const;

    std::shared_ptr<WeightStore> store_;
    std::map<std::string, Entry> entries_;
};

}  // namespace layerlane
