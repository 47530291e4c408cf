#include "core/dispatch/alignment_hook.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/nn/outline_of.h"

namespace layerlane {

void AlignmentHook::cover(Module& module) {
    std::vector<Covered> covered;
    std::map<std::string, at::Tensor> copies;
    std::map<const Weight*, at::Tensor> copyOfGroup;
    for (const Module* part : options_.coverSubmodules ? module.subtree() : std::vector{&module}) {
        for (Weight* weight : part->weights()) {
            const bool offloaded = options_.offload && weight->kind() != Weight::Kind::TransientBuffer &&
                                   (weight->kind() == Weight::Kind::Parameter || options_.offloadBuffers);
            const std::string name = pathFrom(module, weight->path());
            covered.push_back({weight, name, weight->peek().device(), offloaded});
            if (!offloaded) continue;
            if (options_.source ? !options_.source->contains(name) : !weight->isLoaded()) {
                throw InputError(concat("There is nowhere to fetch ", inQuotes(weight->path()),
                                        " from. Give the hook a weight source that has it."));
            }
            if (options_.source) continue;
            at::Tensor& copy = copyOfGroup[&weight->firstTied()];
            if (!copy.defined()) copy = weight->get().cpu();
            copies[name] = copy;
        }
    }
    covered_ = std::move(covered);
    source_ = options_.source ? options_.source : std::make_shared<MemoryWeights>(std::move(copies));
}

void AlignmentHook::bring(const Covered& covered, c10::Device device, bool fromSource) const {
    Weight& weight = *covered.weight;
    const at::Tensor tied = weight.tiedCopyOn(device);
    // A copy that this weight has already is the one that the source is to override.
    if (tied.defined() && !tied.is_same(weight.peek())) {
        weight.set(tied);
    } else {
        weight.set(moveTensor(fromSource ? source_->read(covered.name) : weight.get(), device));
    }
}

bool AlignmentHook::bringMatrix(const Covered& covered) const {
    auto matrix = source_->matrix(covered.name, options_.executionDevice);
    if (!matrix) return false;
    covered.weight->setStored(std::move(matrix));
    return true;
}

std::map<const Weight*, AlignmentHook::Origin> AlignmentHook::origins() const {
    std::map<const Weight*, Origin> origins;
    for (const Covered& covered : covered_) {
        if (source_->contains(covered.name)) origins[covered.weight] = {source_, covered.name};
    }
    return origins;
}

void AlignmentHook::attached(Module& module) {
    if (source_) throw Error("This AlignmentHook is attached already. Make one for each module.");
    try {
        cover(module);
        for (const Covered& covered : covered_) {
            if (covered.offloaded) continue;
            const bool inSource = source_->contains(covered.name);
            if (inSource && bringMatrix(covered)) continue;
            if (inSource || covered.weight->isLoaded()) bring(covered, options_.executionDevice, inSource);
        }
    } catch (...) {
        AlignmentHook::detached(module);
        throw;
    }
    for (const Covered& covered : covered_) {
        if (covered.offloaded) covered.weight->unload();
    }
}

void AlignmentHook::detached(Module& /*module*/) {
    for (const Covered& covered : covered_) {
        if (covered.original.is_meta()) {
            covered.weight->unload();
        } else if (covered.weight->peek().device() != covered.original) {
            bring(covered, covered.original, covered.weight->peek().is_meta());
        }
    }
    covered_.clear();
    source_.reset();
}

void AlignmentHook::willBeCalled(Module& /*module*/) {
    // In the order of their use: a bias is fetched before the call, and a matrix in slices during it.
    for (const bool inSlices : {false, true}) {
        for (const Covered& covered : covered_) {
            if (covered.offloaded &&
                (source_->matrix(covered.name, options_.executionDevice) != nullptr) == inSlices)
                source_->expect(covered.name);
        }
    }
}

bool AlignmentHook::awaitsWeights() const {
    return std::ranges::any_of(covered_, [&](const Covered& covered) {
        return covered.offloaded && !source_->isAtHand(covered.name);
    });
}

void AlignmentHook::beforeForward(Module& /*module*/, Arguments& arguments) {
    std::optional<c10::Device>& inputDevice = inputDevices_.emplace_back();
    arguments.forEachTensor(
        [&](at::Tensor& tensor) {
            if (!inputDevice) inputDevice = tensor.device();
            tensor = moveTensor(tensor, options_.executionDevice);
        },
        options_.skipKeys);
    for (const Covered& covered : covered_) {
        if (!covered.offloaded || covered.weight->isLoaded() || bringMatrix(covered)) continue;
        // Tied weights under one hook arrive once.
        const at::Tensor tied =
            options_.coverSubmodules ? covered.weight->tiedCopyOn(options_.executionDevice) : at::Tensor();
        covered.weight->set(tied.defined() ? tied : source_->borrow(covered.name, options_.executionDevice));
    }
}

void AlignmentHook::afterForward(Module& /*module*/, Value& output) {
    if (const auto inputDevice = inputDevices_.back(); inputDevice && options_.returnOutput) {
        output.forEachTensor([&](at::Tensor& tensor) { tensor = moveTensor(tensor, *inputDevice); },
                             options_.skipKeys);
    }
    endCall();
}

void AlignmentHook::forwardFailed(Module& /*module*/) noexcept {
    endCall();
}

void AlignmentHook::endCall() noexcept {
    inputDevices_.pop_back();
    if (!inputDevices_.empty()) return;
    for (const Covered& covered : covered_) {
        if (!covered.offloaded || !covered.weight->isLoaded()) continue;
        if (covered.weight->stored() == nullptr) source_->giveBack(covered.weight->peek());
        covered.weight->unload();
    }
}

std::string AlignmentHook::describe() const {
    const auto word = [](bool option) { return option ? "true" : "false"; };
    return concat("AlignmentHook(executionDevice=", options_.executionDevice.str(),
                  ", offload=", word(options_.offload), ", returnOutput=", word(options_.returnOutput),
                  ", source=", word(options_.source != nullptr),
                  ", offloadBuffers=", word(options_.offloadBuffers),
                  ", coverSubmodules=", word(options_.coverSubmodules), ", skipKeys={",
                  join({options_.skipKeys.begin(), options_.skipKeys.end()}, ", "), "})");
}

}  // namespace layerlane
