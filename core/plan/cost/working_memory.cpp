#include "core/plan/cost/working_memory.h"

#include <algorithm>
#include <array>
#include <deque>
#include <list>
#include <utility>

#include "core/base/encoding_costs.h"
#include "core/base/module_path.h"
#include "core/plan/cost/attention_memory.h"
#include "core/plan/cost/fit.h"
#include "core/plan/cost/prompt_route.h"
#include "core/plan/model/recorded_demands.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// The CPU's kernels round a call's tokens up to whole panels.
constexpr int64_t panelTokens = 32;
/// For each token of a prompt in chunks, its id, position and padding in a few copies.
constexpr int64_t indexBytesPerToken = 32;

/// An amount for each device: the GPUs by number, then the CPU.
class DeviceAmounts {
public:
    int64_t& operator[](Lane lane) { return amounts_[lane.isGpu() ? lane.gpuIndex() : Lane::mostGpus]; }

private:
    std::array<int64_t, Lane::mostGpus + 1> amounts_{};
};

/// A GPU's copies of streamed weights, which stay until later ones need their room. Matrices are called in
/// the order of the outline, but norms may not be, so those are taken to stay for as long as they could.
struct Uploads {
    std::deque<int64_t> matrices;
    int64_t matrixBytes = 0;
    int64_t others = 0;

    /// Gives what the GPU then holds.
    int64_t add(int64_t matrix, int64_t rest, int64_t overlap) {
        for (; matrixBytes > overlap; matrices.pop_front()) matrixBytes -= matrices.front();
        const int64_t held = std::min(matrixBytes + others, overlap) + matrix + rest;
        if (matrix > 0) matrixBytes += matrices.emplace_back(matrix);
        others += rest;
        return held;
    }
};

class CallWalk {
public:
    CallWalk(const Layout& layout, const Staging& staging, RunShape shape, const PromptRoute& route)
        : layout_(layout),
          outline_(layout.outline()),
          staging_(staging),
          shape_(std::move(shape)),
          route_(route) {}

    std::map<Lane, WorkingMemory> peaks(bool checksGuesses) {
        const Held features(*this, Lane::cpu(), featureBytes());
        const bool isCut = chunksOf(outline_, shape_) > 1;
        const Held indices(*this, Lane::cpu(),
                           isCut ? boundedProduct(indexBytesPerToken, shape_.batch, shape_.context()) : 0);
        const Held crossing(*this, Lane::cpu(), crossingBytes(checksGuesses));
        if (isCut) {
            walkChunks();
        } else {
            walkStep(Pass::ofPrompt(shape_));
        }
        for (auto& [gpu, uploads] : uploads_) uploads.others *= 2;
        if (outline_.generates()) walkStep(Pass::ofToken(shape_, shape_.newTokens));
        if (checksGuesses) walkStep(Pass::ofCheck(shape_, shape_.newTokens, mostCheckedTokens));
        std::map<Lane, WorkingMemory> peaks{{Lane::cpu(), {peak_[Lane::cpu()], mostHeld_[Lane::cpu()]}}};
        for (int gpu = 0; gpu < Lane::mostGpus; ++gpu) {
            if (peak_[Lane::gpu(gpu)] > 0)
                peaks[Lane::gpu(gpu)] = {peak_[Lane::gpu(gpu)], mostHeld_[Lane::gpu(gpu)]};
        }
        return peaks;
    }

private:
    /// Something that is on a device for as long as this exists.
    class Held {
    public:
        Held(CallWalk& walk, Lane lane, int64_t bytes) : live_(walk.live_[lane]), bytes_(bytes) {
            live_ += bytes;
            walk.peak_[lane] = std::max(walk.peak_[lane], live_ + walk.lingering_[lane]);
        }
        ~Held() { live_ -= bytes_; }
        Held(const Held&) = delete;
        Held& operator=(const Held&) = delete;

    private:
        int64_t& live_;
        int64_t bytes_;
    };

    struct Output {
        Lane lane;
        int64_t bytes = 0;
    };

    void touch(Lane lane, int64_t bytes) { const Held briefly(*this, lane, bytes); }

    int64_t featureBytes() const {
        return boundedProduct(outline_[rootModule].demands.featureBytes, shape_.batch);
    }

    /// Where blocks are on other computers, every chunk of a prompt may wait in RAM for its turn. One more is
    /// on its way in and one on its way out, with the ids and the padding of each.
    int64_t crossingBytes(bool checksGuesses) const {
        if (!outline_.isPart()) return 0;
        const int64_t tokens = std::max(Pass::ofPrompt(shape_).tokens, checksGuesses ? mostCheckedTokens : 1);
        const int64_t chunks = chunksOf(outline_, shape_);
        const int64_t hidden = bytesBetweenBlocks(outline_) + indexBytesPerToken;
        return boundedProduct(hidden, shape_.batch, tokens + 2 * (chunks > 1 ? shape_.chunkTokens : tokens)) +
               (shape_.padded ? boundedProduct(8 * (chunks + 2), shape_.batch, shape_.context()) : 0);
    }

    /// The costliest chunk is a whole one at the prompt's end.
    void walkChunks() {
        const Pass whole = Pass::ofPrompt(shape_);
        const OutlineModule& list = outline_[outline_.blockList()];
        const int64_t hidden = boundedProduct(bytesBetweenBlocks(outline_), shape_.batch, whole.tokens);
        {
            // Between two legs every chunk waits in RAM, and the rotary tables of one go there to meet it.
            const bool waits = !route_.legs.empty() || shape_.allLogits;
            const int64_t waiting = outline_.isPart() ? 0 : hidden;
            const Held states(
                *this, Lane::cpu(),
                waits ? waiting + boundedProduct(list.heldByCaller, shape_.batch, shape_.chunkTokens) : 0);
            walkStep({Phase::Prompt, shape_.chunkTokens, whole.end() - shape_.chunkTokens});
        }
        if (!shape_.allLogits) return;
        // The chunks are then joined, and go through what follows the blocks as one.
        const Held joined(*this, Lane::cpu(),
                          2 * hidden + boundedProduct(list.heldByCaller, shape_.batch, whole.tokens));
        skipped_ = &list;
        walkStep(whole);
        skipped_ = nullptr;
    }

    void walkStep(const Pass& pass) {
        pass_ = pass;
        const Lane first = layout_[rootModule].runsOn;
        const Held features(*this, first, pass.isPrompt() && first.isGpu() ? featureBytes() : 0);
        // A stage's input comes from no layer that the walk calls.
        const Held arrived(*this, first,
                           outline_.isPart() && first.isGpu()
                               ? boundedProduct(bytesBetweenBlocks(outline_), shape_.batch, pass.tokens)
                               : 0);
        const Output logits =
            outline_[rootModule].demands.recorded ? callGraph() : call(rootModule, {Lane::cpu(), 0});
        touch(Lane::cpu(), logits.bytes);
    }

    bool isCalled(const OutlineModule& module) const {
        if (module.demands.isDraft && (pass_.isCheck() || skipped_ != nullptr)) return false;
        return &module != skipped_ && module.calls.share > 0 && (pass_.isPrompt() || module.calls.repeats);
    }

    bool isOfDraft(const OutlineModule& module) const { return module.parent >= outline_.sizeWithoutDraft(); }

    /// An expert is taken to get them all, as it may.
    int64_t tokensOf(const OutlineModule& module) const { return pass_.tokensFor(module.calls); }

    int64_t rowsOf(const OutlineModule& module) const {
        return boundedProduct(shape_.batch, module.demands.makesLogits &&
                                                    (pass_.logits != Pass::Logits::All || isOfDraft(module))
                                                ? 1
                                                : tokensOf(module));
    }

    /// Whether the module is in a block whose streamed weights are held for the whole prompt.
    bool isInHeldBlock(ModuleId id) const {
        return pass_.isPrompt() && !route_.legs.empty() && id > route_.blocks &&
               id < outline_[route_.blocks].end;
    }

    /// For a child of such a block: counts the weights that are held during its call, for as long as the
    /// result exists. They are held between the children's calls too, beside `working` bytes of the block's
    /// own.
    std::list<Held> holdWith(ModuleId child, int64_t working) {
        std::list<Held> held;
        const ModuleId block = outline_[child].parent;
        if (outline_[block].parent != route_.blocks || !isInHeldBlock(block)) return held;
        const BlockPart part = partOf(outline_, block, child);
        if (heldPart_ != std::pair(block, part)) heldBytes_ = streamedBytes(layout_, block, part);
        heldPart_ = {block, part};
        for (const auto& [lane, bytes] : heldBytes_) {
            held.emplace_back(*this, lane, bytes);
            mostHeld_[lane] = std::max(mostHeld_[lane], bytes);
        }
        touch(layout_[block].runsOn, working);
        return held;
    }

    int64_t heldFor(const OutlineModule& module) const {
        return boundedProduct(module.heldByCaller, shape_.batch, tokensOf(outline_[module.parent]));
    }

    /// An encoder's output follows a decoder's work to each device that attends to it.
    int64_t sourceCopy(const OutlineModule& module, Lane lane, Lane from) {
        const ModuleDemands& demands = module.demands;
        if (!pass_.isPrompt()) return 0;
        if (demands.sourceBytes > 0 && demands.sourcePositions) {
            source_ = {lane, boundedProduct(demands.sourceBytes, shape_.batch,
                                            shape_.positions(*demands.sourcePositions))};
        }
        if (module.children.empty() || module.role == ModuleRole::List) return 0;
        const bool hasFollowed = outline_[module.parent].role == ModuleRole::List && from != source_.lane;
        return source_.bytes * ((lane != from ? 1 : 0) + (hasFollowed ? 1 : 0));
    }

    /// `input` is the caller's, and it has counted it. Gives the output, on the device that made it.
    Output call(ModuleId id, Output input) {
        const OutlineModule& module = outline_[id];
        const ModuleDemands& demands = module.demands;
        const Lane lane = layout_[id].runsOn;
        const int64_t rows = rowsOf(module);
        const Held copy(*this, lane, input.lane != lane ? boundedProduct(demands.inputBytes, rows) : 0);
        const int64_t sourceBytes = sourceCopy(module, lane, input.lane);
        const Held source(*this, lane, sourceBytes);
        const Held sourceLeft(*this, input.lane, input.lane != lane ? sourceBytes / 2 : 0);
        const Held borrowed(*this, lane, borrow(id));
        const int64_t own = ownBytes(id, rows);
        touch(lane, own);

        Output output{lane, boundedProduct(demands.outputBytes, rows)};
        if (module.role == ModuleRole::Plain) {
            const std::vector<ModuleId> children = inCallOrder(module);
            for (size_t index = 0; index < children.size(); ++index) {
                const ModuleId child = children[index];
                if (!isCalled(outline_[child])) continue;
                const std::list<Held> weights = holdWith(child, own);
                if (demands.callOrder.empty()) index += passOverLikeExperts(child);
                callFrom(lane, child);
                // Again, since a GPU may still hold the child's weights.
                if (lane.isGpu()) touch(lane, own);
            }
        } else if (!module.children.empty()) {
            output = callInTurn(id, module.role == ModuleRole::List ? input : Output{lane, 0});
        }
        if (demands.sourceBytes > 0) source_ = {};
        return output;
    }

    /// In a long row of like experts, one call stands for all. Gives how many others it stands for.
    size_t passOverLikeExperts(ModuleId first) {
        constexpr size_t longRow = 16;
        const size_t others = layout_.likeInARow(first) - 1;
        if (others < longRow) return 0;
        for (ModuleId id = first; id < outline_[first].end; ++id) {
            // Streamed weights of the others may fill what a GPU keeps of earlier calls.
            if (layout_[id].isStreamed() && layout_[id].runsOn.isGpu() && !isInHeldBlock(id))
                uploads_[layout_[id].runsOn].others +=
                    storedBytes(outline_[id], layout_[id]) * static_cast<int64_t>(others);
        }
        return others;
    }

    Output callGraph() {
        const RecordedCall& whole = outline_[rootModule].demands.recorded->calls.at(0);
        const SizeExpression::Lookup sizes = sizesOfPass(shape_, pass_.isPrompt(), shape_.newTokens);
        const Held input(*this, Lane::cpu(), whole.input.bytes(sizes));
        const Output output = callRecorded(rootModule, 0, Lane::cpu(), sizes);
        touch(Lane::cpu(), output.bytes);
        return output;
    }

    /// One of the calls that an exported graph records, with its inner ones in their true order.
    Output callRecorded(ModuleId id, size_t index, Lane from, const SizeExpression::Lookup& sizes) {
        const OutlineModule& module = outline_[id];
        const RecordedCall& recorded = module.demands.recorded->calls.at(index);
        // Without a hook it runs where its caller does, and that need not be its parent.
        const bool isHooked = id == rootModule || module.holdsTensors || module.scratchBytes > 0 ||
                              layout_[id].runsOn != layout_[module.parent].runsOn;
        const Lane lane = isHooked ? layout_[id].runsOn : from;
        const Held copy(*this, lane, from != lane ? recorded.input.bytes(sizes) : 0);
        const Held borrowed(*this, lane, borrow(id));
        const int64_t own =
            recorded.working.bytes(sizes) + ownBytes(id, recorded.rows.bytes(sizes)) + assembledBytes(id);
        touch(lane, own);
        for (const RecordedCall::Inner& inner : recorded.inner) {
            {
                const Held held(*this, lane, inner.held.bytes(sizes));
                callRecorded(id + inner.moduleOffset, inner.call, lane, sizes);
            }
            if (lane.isGpu()) touch(lane, own);
        }
        return {lane, recorded.output.bytes(sizes)};
    }

    /// A matrix that comes from the disk in slices, and is put together.
    int64_t assembledBytes(ModuleId id) const {
        const OutlineModule& module = outline_[id];
        const bool isSliced = module.demands.takesRows && !module.demands.gathersRows &&
                              layout_[id].isStreamed() && layout_[id].runsOn.isCpu();
        return isSliced && isMultipliedWhole(module.tensors.front()) ? module.tensors.front().bytes : 0;
    }

    void callFrom(Lane lane, ModuleId child) {
        const Held held(*this, lane, heldFor(outline_[child]));
        const Output output = call(child, {lane, 0});
        if (output.lane != lane) touch(lane, output.bytes);
    }

    /// Each child takes the previous one's output, wherever that is.
    Output callInTurn(ModuleId id, Output passed) {
        for (const ModuleId child : inCallOrder(outline_[id])) {
            const OutlineModule& module = outline_[child];
            if (!isCalled(module)) continue;
            const int64_t held = heldFor(module);
            if (!module.holdsTensors) {
                // A rotary embedding makes its tables where it runs, and the hidden state passes it by.
                if (module.scratchBytes > 0) touch(layout_[child].runsOn, held);
                continue;
            }
            // What a pipeline holds travels with its work, and a list's first element has the input counted.
            const int64_t ownTravelling = std::exchange(travelling_, travelling_ + held);
            const Held input(*this, passed.lane,
                             module.role == ModuleRole::List ? 0 : inputBytes(module, passed));
            const Output output = call(child, passed);
            travelling_ = ownTravelling;
            // A second table's rows are added to the first's.
            if (!module.demands.gathersRows || passed.bytes == 0) passed = output;
        }
        return passed;
    }

    std::vector<ModuleId> inCallOrder(const OutlineModule& module) const {
        std::vector<ModuleId> children = module.children;
        auto next = children.begin();
        for (const std::string& name : module.demands.callOrder) {
            const auto named = std::find_if(next, children.end(), [&](ModuleId id) {
                const std::string& path = outline_[id].path;
                return path.ends_with(name) && lastSegment(path) == name;
            });
            if (named == children.end()) continue;
            std::rotate(next, named, named + 1);
            ++next;
        }
        return children;
    }

    /// Only the positions that get logits are kept for the head.
    int64_t inputBytes(const OutlineModule& module, const Output& passed) {
        if (!module.demands.makesLogits) return passed.bytes;
        const int64_t kept = boundedProduct(module.demands.inputBytes, rowsOf(module));
        touch(passed.lane, passed.bytes + kept);
        return kept;
    }

    /// Notes what is streamed for the module's call, and gives what must be held in RAM for it.
    int64_t borrow(ModuleId id) {
        const Placement& placement = layout_[id];
        if (!placement.isStreamed()) return 0;
        const bool onCpu = placement.runsOn.isCpu();
        int64_t bytes = 0;
        int64_t matrix = 0;
        for (const OutlineTensor& tensor : outline_[id].tensors) {
            const StoredForm form(outline_[id], tensor, placement);
            if (form.isGathered) continue;
            const int64_t scalesInRam = placement.lane.isDisk() ? form.sideBytes : 0;
            if (!onCpu || isInHeldBlock(id)) touch(Lane::cpu(), scalesInRam);
            if (isInHeldBlock(id)) continue;
            bytes += onCpu && form.isMatrix ? scalesInRam : form.bytes;
            if (form.isMatrix) matrix = form.bytes - form.sideBytes;
        }
        if (onCpu || bytes == 0) return bytes;
        lingering_[placement.runsOn] = uploads_[placement.runsOn].add(
            matrix, bytes - matrix, staging_.gpus.at(placement.runsOn).overlap);
        return outline_[id].children.empty() ? 0 : bytes;
    }

    int64_t ownBytes(ModuleId id, int64_t rows) {
        const OutlineModule& module = outline_[id];
        const bool onCpu = layout_[id].runsOn.isCpu();
        int64_t bytes = travelling_ + (onCpu ? boundedProduct(module.demands.cpuWorkingBytes, rows)
                                             : boundedProduct(module.demands.gpuWorkingBytes, rows));
        // A GPU's operators work on copies of a recurrent state. One that is not kept is itself an
        // activation.
        bytes += boundedProduct(module.demands.stateBytes, shape_.batch,
                                (onCpu ? 0 : 4) + (module.calls.repeats ? 0 : 1));
        if (!onCpu) bytes += module.demands.jointExpertBytes * (pass_.isCheck() ? rows : 1);
        if (module.demands.operationsPerPair > 0) {
            const int64_t attending = attentionBytes(module, layout_[id], shape_, pass_);
            if (cacheLaneOf(module, layout_[id]) == layout_[id].runsOn) {
                bytes += attending;
            } else {
                touch(Lane::cpu(), attending + boundedProduct(module.demands.cpuWorkingBytes, rows));
            }
        }
        if (!module.demands.takesRows || module.tensors.empty()) return bytes;

        const StoredForm form(module, module.tensors.front(), layout_[id]);
        if (form.isGathered) return bytes + gatheringBytes(id, form, rows);
        // A check widens nothing. The CPU takes its input in float32.
        if (pass_.isCheck() && !hasRowsOfInputs(module, form))
            return bytes + (onCpu ? 4 * form.rows + 4 * rows * form.width : 0);
        return bytes +
               (onCpu ? cpuProductBytes(form, layout_[id], rows) : gpuProductBytes(module, form, rows));
    }

    /// What the CPU's product takes beyond its module's own demands.
    static int64_t cpuProductBytes(const StoredForm& form, const Placement& placement, int64_t rows) {
        // The bias in float32, and the panels' padding.
        const int64_t always = 4 * form.rows + 4 * form.width * panelTokens;
        // The input and the sums, both in float32.
        if (storesTranspose(form.encoding.codec))
            return always + boundedProduct((4 - form.itemBytes) * form.width + 4 * form.rows, rows);
        // A short row's rounded input is larger than a plain copy of it.
        if (roundsInputs(form.encoding))
            return always +
                   boundedProduct(
                       std::max<int64_t>(roundedBytes(form.width) - form.itemBytes * form.width, 0), rows);
        if (form.itemBytes != 2 || rows < manyTokens || !mayWidenForLibTorch(form.encoding)) return always;
        // LibTorch's own bfloat16 product gets each tile widened or aligned. It makes no copy of the input,
        // but gives each tile's part of the output.
        const int64_t tileRows = form.sliceSize() / form.width;
        const int64_t tile = form.encoding || placement.lane.isDisk() ? 2 * form.sliceSize() : 0;
        const int64_t part = tileRows < form.rows ? std::max<int64_t>(tileRows - form.width, 0) : 0;
        return always + tile + boundedProduct(2 * part, rows);
    }

    /// A tile of an encoded matrix as it is widened, and its part of the output.
    static int64_t gpuProductBytes(const OutlineModule& module, const StoredForm& form, int64_t rows) {
        if (!form.encoding || decodesInRegisters(module, form, static_cast<double>(rows))) return 0;
        const int64_t tileRows = hasRowsOfInputs(module, form) || form.isPacked()
                                     ? form.rows
                                     : std::min(form.rows, sliceRows(form.width, gpuTileElements));
        return form.itemBytes * tileRows * form.width +
               (tileRows < form.rows ? boundedProduct(form.itemBytes * tileRows, rows) : 0);
    }

    /// The rows as they are kept, before they are converted or moved.
    int64_t gatheringBytes(ModuleId id, const StoredForm& form, int64_t rows) {
        const Placement& placement = layout_[id];
        const OutlineTensor& table = outline_[id].tensors.front();
        const int64_t kept =
            boundedProduct(form.bytes / form.rows + 8, rows) + (form.isPacked() ? form.sideBytes : 0);
        const bool converts =
            placement.lane.isDisk() && table.fileBytes > 0 && table.fileBytes != table.bytes;
        const int64_t asRead = converts ? boundedProduct(table.fileBytes / form.rows, rows) : 0;
        if (placement.isStreamed() && placement.runsOn.isGpu()) touch(Lane::cpu(), asRead + kept);
        return (form.encoding ? kept : 0) + (placement.runsOn.isCpu() ? asRead : 0);
    }

    const Layout& layout_;
    const Outline& outline_;
    const Staging& staging_;
    RunShape shape_;
    const PromptRoute& route_;
    Pass pass_;
    /// A module that the pass leaves out, or null.
    const OutlineModule* skipped_ = nullptr;
    Output source_;
    int64_t travelling_ = 0;
    DeviceAmounts live_;
    DeviceAmounts peak_;
    std::map<Lane, Uploads> uploads_;
    DeviceAmounts lingering_;
    /// The part of a block that was held last, and its weights.
    std::pair<ModuleId, BlockPart> heldPart_;
    std::map<Lane, int64_t> heldBytes_;
    DeviceAmounts mostHeld_;
};

}  // namespace

int64_t boundedProduct(int64_t a, int64_t b, int64_t c) {
    return static_cast<int64_t>(
        std::min(static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c), 1e13));
}

std::map<Lane, WorkingMemory> workingMemory(const Layout& layout, const Staging& staging,
                                            const RunShape& shape, const PromptRoute& route,
                                            bool checksGuesses) {
    const std::optional<Layout> inPrompt = layout.inPrompt();
    if (!inPrompt) return CallWalk(layout, staging, shape, route).peaks(checksGuesses);
    // A product with few tokens stays on the CPU, unless its weights are held.
    std::map<Lane, WorkingMemory> peaks = CallWalk(*inPrompt, staging, shape, route).peaks(false);
    for (const auto& [lane, memory] : CallWalk(layout, staging, shape, {}).peaks(checksGuesses))
        peaks[lane].peak = std::max(peaks[lane].peak, memory.peak);
    return peaks;
}

}  // namespace layerlane
