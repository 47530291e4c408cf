#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>
#include <map>
#include <vector>

#include "core/base/recency_gain.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {

/// Names one tensor of an expert.
struct ExpertPart {
    int mixture = 0;
    int expert = 0;
    /// The same for the like tensor of every expert of the mixture.
    int part = 0;
};

/// The experts of one mixture that a device keeps from one call to the next, each in a slot. A new one takes
/// the slot, and the memory, of the one that was wanted longest ago. In RAM that takes a copy, so it stops
/// while the router is found to choose with no regard to its last choices.
class ExpertShelf {
public:
    explicit ExpertShelf(c10::Device device) : device_(device) {}

    c10::Device device() const { return device_; }
    /// If there are to be fewer, the experts that were wanted longest ago leave.
    void setSlots(int64_t count, int64_t streamedExperts);

    /// Announces that the mixture's coming call wants the expert, which therefore does not lose its slot in
    /// it.
    void want(int expert);
    /// Null if the tensor is not here.
    const WeightRows* find(const ExpertPart& name) const;
    /// Says that the announcements are over, and the call has begun.
    void beginCall();

    /// Whether the expert has a slot, or one is empty.
    bool hasRoomFor(int expert) const;
    /// Gives room for the tensor in the form of `like`, and has `fill` write it there. Null if every slot
    /// holds an expert that this call wants, or none is worth replacing.
    const WeightRows* store(const ExpertPart& name, const WeightRows& like,
                            c10::function_ref<void(const WeightRows&)> fill);

private:
    static constexpr int nobody = -1;

    struct Part {
        WeightRows rows;
        bool isFilled = false;
    };
    struct Slot {
        int expert = nobody;
        /// The number of the last call that wanted it.
        int64_t wantedIn = -1;
        std::map<int, Part> parts;
    };

    Slot* slotFor(int expert);

    c10::Device device_;
    std::vector<Slot> slots_;
    int64_t call_ = 0;
    /// Those that have been announced for the coming call.
    std::vector<int> announced_;
    RecencyGain gain_{0, 0};
};

}  // namespace layerlane
