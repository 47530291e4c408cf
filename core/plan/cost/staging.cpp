#include "core/plan/cost/staging.h"

#include <algorithm>
#include <utility>

#include "core/base/platform/file.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// Sizes the ring from the tensors in model order.
class RingSizer {
public:
    void addResident(int64_t bytes) { gap_ += bytes; }

    void addRead(int64_t bytes, int64_t slice) {
        if (total_ == 0) firstGap_ = gap_;
        longestGap_ = std::max(longestGap_, gap_);
        gap_ = 0;
        total_ += bytes;
        largestRead_ = std::max(largestRead_, slice + 2 * InputFile::directAlignment);
    }

    int64_t bytes() const {
        // Enough for the disk to go on reading while the CPU works through the longest run of resident
        // weights, which it does at least four times as fast; but a small share of what the lane is there to
        // save.
        const int64_t gap = std::max(longestGap_, gap_ + firstGap_);
        const int64_t wanted = std::min({gap / 4 + 24 * largestRead_, total_ / 8, Staging::largestRing});
        return std::max(wanted, 2 * largestRead_);
    }

private:
    int64_t gap_ = 0;
    int64_t firstGap_ = 0;
    int64_t longestGap_ = 0;
    int64_t total_ = 0;
    int64_t largestRead_ = 0;
};

int64_t conversionBytes(const OutlineTensor& tensor, const StoredForm& form, Lane lane) {
    const bool converts = tensor.fileBytes > 0 && tensor.fileBytes != tensor.bytes;
    if (!converts && !form.encoding && !lane.isGpu()) return 0;
    const FileSlice slice(tensor);
    // The disk lane reads a checkpoint's own encoding straight into its ring.
    if (tensor.encoding && !form.isReduced() && lane.isDisk()) return 0;
    if (form.isPacked())
        return slice.bytes + slice.elements * ((converts ? 2 : 0) + (lane.isCpu() ? 0 : 2)) + form.sideBytes;
    // As read, in the model's dtype or decoded, widened to float32, and reduced.
    const int64_t decoded = converts ? form.itemBytes : tensor.encoding && form.isReduced() ? 4 : 0;
    return slice.bytes + slice.sideBytes + slice.elements * (decoded + (form.isReduced() ? 4 + 2 : 0)) +
           (form.isReduced() ? form.sideBytes : 0);
}

/// A stand-in is made from slices that are read, decoded, widened and reduced.
int64_t bytesToMakeStandIn(const OutlineModule& module, const OutlineTensor& tensor, const StoredForm& form,
                           const Placement& placement) {
    return StandIn(module, form, placement).bytes > 0 ? 13 * FileSlice(tensor).elements + form.sideBytes : 0;
}

/// The most that one read of the disk lane takes.
int64_t largestReadOf(const OutlineTensor& tensor, const StoredForm& form) {
    // The checkpoint's own slices are read where the converted ones cannot be cached.
    const FileSlice slice(tensor);
    const bool isCutByBytes = form.encoding && !isOneNumberEach(form.encoding.codec) && !form.isPacked();
    const int64_t ofLane = isCutByBytes ? std::min(form.bytes, sliceElements)
                                        : form.sliceSize() * form.bytes / (form.rows * form.width);
    return std::max({slice.bytes, std::min(slice.sideBytes, sliceElements), ofLane});
}

}  // namespace

Staging::Staging(const Layout& layout) {
    const Outline& outline = layout.outline();
    RingSizer sizer;
    RingSizer expertSizer;
    std::map<Lane, int64_t> largestUpload;
    layout.forEachKind(rootModule, [&](ModuleId id, int64_t copies) {
        const Placement& placement = layout[id];
        const Lane device = promptLaneOf(outline[id], placement);
        const bool uploads = device.isGpu() && device != placement.lane;
        int64_t whole = 0;
        for (const OutlineTensor& tensor : outline[id].tensors) {
            const StoredForm form(outline[id], tensor, placement);
            conversion = std::max({conversion, conversionBytes(tensor, form, placement.lane),
                                   bytesToMakeStandIn(outline[id], tensor, form, placement)});
            if (form.isGathered || form.bytes == 0) continue;
            whole += form.bytes;
            if (placement.lane.isDisk()) {
                (outline[id].isRouted() ? expertSizer : sizer)
                    .addRead(form.diskBytes * copies, largestReadOf(tensor, form));
            } else if (placement.lane.isCpu() && !outline[id].isRouted()) {
                sizer.addResident(form.bytes);
            }
        }
        if (!uploads || whole == 0) return;
        Gpu& gpu = gpus[device];
        // The second largest, since the largest is often the head, which nothing follows; with room for the
        // norms between two matrices.
        int64_t& largest = largestUpload[device];
        if (copies > 1) largest = std::max(largest, whole);
        const int64_t second = std::min(whole, std::exchange(largest, std::max(largest, whole)));
        if (second <= mostOverlap) gpu.overlap = std::max(gpu.overlap, second + second / 64);
        gpu.pinnedBuffer = std::max(gpu.pinnedBuffer, std::min(whole, largestPinnedBuffer));
    });
    ring = sizer.bytes();
    expertRing = expertSizer.bytes();
}

int64_t Staging::bytesInRam() const {
    int64_t bytes = conversion;
    for (const int64_t each : {ring, expertRing}) bytes += each > 0 ? each + InputFile::directAlignment : 0;
    for (const auto& [gpu, needs] : gpus) bytes += pinnedBuffersPerGpu * needs.pinnedBuffer;
    return bytes;
}

}  // namespace layerlane
