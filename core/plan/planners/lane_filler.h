#pragma once

#include <map>
#include <vector>

#include "core/plan/planners/units.h"

namespace layerlane {

/// The choices that shape a plan. The rest follows from the room on each lane.
struct Recipe {
    enum class Grain : uint8_t { Layer, Part, Matrix };

    /// Those that hold weights, in the order in which they are filled.
    std::vector<Lane> gpus;
    /// Where CPU- and disk-lane modules run.
    Lane streamTo = Lane::cpu();
    /// Whether the last of a GPU's room goes to part of a block.
    bool splitsBlocks = true;
    bool headMayUseGpus = true;
    /// Whether experts that are left off the GPUs go to `streamTo` like the rest, or run on the CPU.
    bool streamsExperts = true;
    /// A GPU for the prompts of what runs on the CPU.
    Lane promptOn = Lane::cpu();
    /// Whether the first GPU takes every layer's attention before anything else, so that no cache is left in
    /// RAM.
    bool attentionFirst = false;
    /// Whether each holds a fixed set of experts, or leaves its room to a cache of them.
    bool streamToHoldsExperts = true;
    bool ramHoldsExperts = true;
    /// In what pieces the disk lane's share is spread among the CPU's.
    Grain spread = Grain::Part;
};

struct Filling {
    /// By unit.
    std::vector<Placement> places;
    /// How much of each lane's room it takes.
    std::map<Lane, int64_t> used;
};

/// Fills the GPUs from the model's end, where the head is and where llama.cpp's layers go; then the CPU; and
/// spreads what is left evenly on the disk, tables first.
Filling fillLanes(const std::vector<Unit>& units, const Recipe& recipe, const std::map<Lane, int64_t>& room);

}  // namespace layerlane
