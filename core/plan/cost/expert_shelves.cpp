#include "core/plan/cost/expert_shelves.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

std::vector<int64_t> tensorsStreamedTo(Lane lane, const Layout& layout, ModuleId expert) {
    const Outline& outline = layout.outline();
    std::vector<int64_t> sizes;
    for (ModuleId id = expert; id < outline[expert].end; ++id) {
        if (!layout[id].isStreamed() || layout[id].runsOn != lane || outline[id].isDormant) continue;
        for (const OutlineTensor& tensor : outline[id].tensors) {
            const StoredForm form(outline[id], tensor, layout[id]);
            sizes.push_back(form.bytes - form.sideBytes);
            if (form.sideBytes > 0) sizes.push_back(form.sideBytes);
        }
    }
    return sizes;
}

}  // namespace

ExpertShelves::ExpertShelves(const Layout& layout, Lane lane, int64_t room) {
    int64_t wanted = 0;
    for (const std::vector<ModuleId>& experts : layout.outline().mixtures()) {
        Shelf& shelf = shelves_.emplace_back();
        for (size_t index = 0, alike = 0; index < experts.size(); index += alike) {
            alike = layout.likeInARow(experts[index]);
            std::vector<int64_t> tensors = tensorsStreamedTo(lane, layout, experts[index]);
            const int64_t bytes = std::reduce(tensors.begin(), tensors.end());
            if (bytes > shelf.slotBytes) shelf = {shelf.experts, std::move(tensors), bytes};
            if (bytes > 0) shelf.experts += static_cast<int64_t>(alike);
        }
        wanted += shelf.experts * shelf.slotBytes;
    }
    // What one shelf leaves of its share goes to those after it.
    for (Shelf& shelf : shelves_) {
        if (shelf.experts == 0 || room <= 0) continue;
        const double share = std::min(static_cast<double>(room) / static_cast<double>(wanted), 1.0);
        shelf.slotCount = static_cast<int64_t>(share * static_cast<double>(shelf.experts));
        shelf.slotCount = std::min(shelf.slotCount, room / shelf.slotBytes);
        room -= shelf.slotCount * shelf.slotBytes;
        wanted -= shelf.experts * shelf.slotBytes;
    }
}

int64_t ExpertShelves::bytes() const {
    int64_t total = 0;
    for (const Shelf& shelf : shelves_) total += shelf.slotCount * shelf.slotBytes;
    return total;
}

int64_t ExpertShelves::reservedBytes(AllocatorKind allocator) const {
    if (allocator == AllocatorKind::Exact) return bytes();
    GpuReservation reservation(allocator);
    int64_t total = 0;
    for (const Shelf& shelf : shelves_) {
        for (int64_t slot = 0; slot < shelf.slotCount; ++slot) {
            for (const int64_t size : shelf.tensors) total += reservation.add(size);
        }
    }
    return total;
}

double ExpertShelves::share() const {
    int64_t wanted = 1;
    for (const Shelf& shelf : shelves_) wanted += shelf.experts * shelf.slotBytes;
    return static_cast<double>(bytes() + 1) / static_cast<double>(wanted);
}

double expectedHits(double share) {
    // Neighbouring tokens choose alike. Published trials had 67% of hits with an eighth of 512 experts, and
    // 90% with a quarter. This gives 41% and 68%, since mixtures of fewer experts do less well.
    return 1 - std::pow(1 - share, 4);
}

}  // namespace layerlane
