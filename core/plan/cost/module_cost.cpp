#include "core/plan/cost/module_cost.h"

#include <algorithm>
#include <cmath>

#include "core/base/encoding_costs.h"
#include "core/plan/cost/attention_memory.h"
#include "core/plan/cost/fit.h"
#include "core/plan/model/recorded_demands.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// The share of the matrix rate that attention reaches, with its small tiles and its softmax.
constexpr double attentionEfficiency = 0.4;
/// Each byte of an activation is written once and read about twice.
constexpr double activationTraffic = 3;
/// Sharing a product among the CPU's threads, until all are reading at full speed, takes as long as so many
/// operators.
constexpr double operatorsForSharing = 3;
/// A prompt's operators find their code cold and their memory new.
constexpr double overheadInPrompt = 2;

double matrixRate(const StoredForm& form, const Rates& rates) {
    return form.itemBytes < 4 ? rates.halfOperationsPerSecond : rates.operationsPerSecond;
}

/// For one weight, in float32 operations.
double cpuOperations(const OutlineModule& module, const StoredForm& form, const Rates& rates, double rows,
                     bool inPanels) {
    const Encoding& encoding = form.encoding;
    if (roundsInputs(encoding) && !hasRowsOfInputs(module, form)) {
        const CpuCost cost = roundedProductCost(encoding.codec);
        return cost.decoding * std::ceil(rows / mostRoundedTokens) + cost.perToken * rows;
    }
    const double decoding = multipliesDirectly(encoding) ? 0 : tileDecodingCost(encoding);
    // Tiles are widened, and then multiplied with whole panels.
    if (inPanels) {
        const double gain =
            mayWidenForLibTorch(encoding) ? matrixRate(form, rates) / rates.operationsPerSecond : 1;
        return decoding * std::ceil(rows / 256) + 2 / gain * std::ceil(rows / 16) * 16;
    }
    if (form.isPacked()) return 2 * (1.35 * rows + 1);
    // Sums of rows go through memory, where sums of a row stay in registers.
    if (hasRowsOfInputs(module, form)) return decoding + 2 * (2.8 * rows + 2.2);
    // The CPU widens in registers, for three rows at a time and always in float32.
    return decoding + 2 * (1.1 * rows + (encoding.codec == Codec::Float8 && decoding == 0 ? 3.5 : 1) *
                                            std::ceil(rows / 3));
}

void addCpuProduct(ModuleCost& cost, const OutlineModule& module, const StoredForm& form, const Rates& rates,
                   const Pass& pass) {
    const double rows = cost.use.rows;
    const bool inPanels = rows >= manyTokens && !pass.isCheck();
    const double memory = static_cast<double>(form.bytes) / rates.bytesPerSecond;
    const double arithmetic = static_cast<double>(form.rows * form.width) *
                              cpuOperations(module, form, rates, rows, inPanels) / rates.operationsPerSecond;
    cost.overheadSeconds += operatorsForSharing * rates.callSeconds;
    if (inPanels) {
        cost.memorySeconds += memory;
        cost.arithmeticSeconds += arithmetic;
        return;
    }
    // A core that is kept busy has fewer loads in flight, so the shorter of the two is not wholly hidden.
    (arithmetic > memory ? cost.arithmeticSeconds : cost.memorySeconds) +=
        std::cbrt(std::pow(arithmetic, 3) + std::pow(memory, 3));
}

void addGpuProduct(ModuleCost& cost, const OutlineModule& module, const StoredForm& form, const Rates& rates,
                   const Pass& pass) {
    const double rows = cost.use.rows;
    const auto elements = static_cast<double>(form.rows * form.width);
    const double memory = static_cast<double>(form.bytes) / rates.bytesPerSecond;
    const bool isDecoded = pass.isCheck() || (form.encoding && decodesInRegisters(module, form, rows));
    // Our kernel has no tensor cores. An instruction takes the time of two floating-point operations.
    const double arithmetic =
        isDecoded ? 2 * elements * (gpuInstructionsPerToken * rows + gpuDecodingCost(form.encoding)) /
                        rates.operationsPerSecond
                  : 2 * elements * rows / matrixRate(form, rates);
    (arithmetic > memory ? cost.arithmeticSeconds : cost.memorySeconds) += std::max(arithmetic, memory);
    // For cuBLAS the matrix is written out in the wider type, and read again.
    if (form.encoding && !isDecoded)
        cost.memorySeconds += 2 * static_cast<double>(form.itemBytes) * elements / rates.bytesPerSecond;
}

void addAttention(ModuleCost& cost, const OutlineModule& module, const Placement& placement,
                  const Rates& rates, const StepShape& step) {
    const ModuleDemands& demands = module.demands;
    const Pass& pass = step.whole;
    int64_t keys = step.run.positions(demands.sourcePositions.value_or(module.calls.positions));
    if (demands.cacheBytesPerToken > 0 && !demands.sourcePositions)
        keys = pass.isPrompt() ? (pass.past + keys + 1) / 2 : keys + step.run.newTokens / 2;
    if (demands.cacheWindow > 0) keys = std::min(keys, demands.cacheWindow);
    if (demands.chosenKeys > 0) keys = std::min(keys, demands.chosenKeys);
    const bool onCpu = cacheLaneOf(module, placement).isCpu();
    int64_t bytesPerKey = cachedBytesPerToken(demands, placement.cache.precision);
    // For a prompt, a GPU writes an 8-bit cache out in the wider type, scales it there, and reads it again.
    if (!onCpu && pass.isPrompt() && bytesPerKey != demands.cacheBytesPerToken)
        bytesPerKey += 4 * demands.cacheBytesPerToken;
    const int64_t readings = pass.isCheck() ? pass.tokens : step.run.batch;
    cost.memorySeconds +=
        static_cast<double>(bytesPerKey) * static_cast<double>(readings * keys) / rates.bytesPerSecond;
    cost.arithmeticSeconds += static_cast<double>(demands.operationsPerPair) * cost.use.rows *
                              static_cast<double>(keys) /
                              (!onCpu            ? attentionEfficiency * rates.halfOperationsPerSecond
                               : pass.isPrompt() ? rates.operationsPerSecond
                                                 : attentionEfficiency * rates.operationsPerSecond);
}

/// The fixed time of the module's operators, as far as `cost` does not hide it.
double overheadOf(const OutlineModule& module, const ModuleCost& cost, bool onCpu, const Rates& rates,
                  const Pass& pass) {
    if (module.role == ModuleRole::List) return 0;
    // In a check, a layer that keeps a state takes the tokens one by one.
    const double repeats = pass.isCheck() && module.demands.keepsState() ? cost.use.rows : 1;
    const int64_t calls = onCpu || pass.isPrompt() ? module.demands.operators : module.demands.gpuLaunches();
    const double overhead = repeats * static_cast<double>(calls) * rates.callSeconds;
    if (onCpu) return overhead * (pass.isPrompt() ? overheadInPrompt : 1);
    // A GPU works while the host issues the next operators.
    return std::max(overhead - cost.seconds(), overhead / 2);
}

SizeExpression::Lookup sizesOf(const StepShape& step) {
    return sizesOfPass(step.run, step.whole.isPrompt(), step.run.newTokens / 2);
}

StepShape::Use recordedUse(const RecordedDemands& demands, const StepShape& step) {
    const SizeExpression::Lookup sizes = sizesOf(step);
    StepShape::Use use{demands.calls.empty() ? 0.0 : 1.0};
    for (const RecordedCall& call : demands.calls) {
        use.rows += call.rows.evaluate(sizes);
        use.inputBytes += call.input.evaluate(sizes);
        use.outputBytes += call.output.evaluate(sizes);
    }
    return use;
}

void addRecorded(ModuleCost& cost, const OutlineModule& module, const Rates& rates, const StepShape& step) {
    const SizeExpression::Lookup sizes = sizesOf(step);
    for (const RecordedCall& call : module.demands.recorded->calls) {
        cost.arithmeticSeconds += call.operations.evaluate(sizes) / rates.operationsPerSecond +
                                  call.halfOperations.evaluate(sizes) / rates.halfOperationsPerSecond;
        cost.memorySeconds += call.traffic.evaluate(sizes) / rates.bytesPerSecond;
    }
}

}  // namespace

StepShape::Use StepShape::useOf(const OutlineModule& module) const {
    if (module.demands.recorded) return recordedUse(*module.demands.recorded, *this);
    if (module.calls.share == 0 || (!whole.isPrompt() && !module.calls.repeats)) return {0, 0};
    const bool allTokens = !module.demands.makesLogits || whole.logits == Pass::Logits::All;
    const auto passes = static_cast<double>(module.demands.makesLogits ? 1 : chunks);
    const double allRows =
        static_cast<double>(run.batch) * static_cast<double>(allTokens ? whole.tokensFor(module.calls) : 1);
    const auto on = [&](double calls, double rows, double chance) {
        return Use{calls, rows, rows * static_cast<double>(module.demands.inputBytes),
                   rows * static_cast<double>(module.demands.outputBytes), chance};
    };
    const double share = module.isRouted() ? run.routing.shareOf(module) : module.calls.share;
    // A table that is asked for several rows of each token has a share above 1, and a call for each.
    if (!module.isRouted() && share >= 1) return on(passes * share, allRows / passes, 1);
    const double calls = passes * (1 - std::pow(1 - share, allRows / passes));
    return on(calls, allRows * share / calls, chunks > 1 ? 1 - std::pow(1 - share, allRows) : calls);
}

ModuleCost::ModuleCost(const Outline& outline, ModuleId id, const Placement& placement, const Rates& rates,
                       const StepShape& step)
    : use(step.useOf(outline[id])) {
    if (use.calls == 0) return;
    const OutlineModule& module = outline[id];
    const ModuleDemands& demands = module.demands;
    const bool onCpu = placement.runsOn.isCpu();
    const double rows = use.rows;
    const double calls = demands.recorded ? static_cast<double>(demands.recorded->calls.size()) : 1;
    for (const OutlineTensor& tensor : module.tensors) {
        const StoredForm form(module, tensor, placement);
        if (form.isGathered) gatheredRows = std::min(rows, static_cast<double>(form.rows));
        const auto share = [&](int64_t bytes) {
            const int64_t rowBytes = bytes / std::max<int64_t>(form.rows, 1);
            return form.isGathered ? gatheredRows * static_cast<double>(rowBytes)
                                   : calls * static_cast<double>(bytes);
        };
        fetchedBytes += share(form.bytes);
        diskBytes += share(form.diskBytes);
        // A graph's nodes account for all but a matrix that is taken by rows.
        if (demands.recorded && !form.isMatrix) continue;
        if (form.isGathered || tensor.shape.size() < 2) {
            memorySeconds += share(form.bytes) / rates.bytesPerSecond;
        } else if (onCpu) {
            addCpuProduct(*this, module, form, rates, step.whole);
        } else {
            addGpuProduct(*this, module, form, rates, step.whole);
        }
    }
    if (demands.recorded) addRecorded(*this, module, rates, step);
    if (!demands.recorded && demands.cacheBytesPerToken + demands.operationsPerPair > 0 &&
        cacheLaneOf(module, placement) == placement.runsOn)
        addAttention(*this, module, placement, rates, step);
    arithmeticSeconds += rows * static_cast<double>(demands.operationsPerToken) /
                         (attentionEfficiency * rates.operationsPerSecond);
    memorySeconds += static_cast<double>(demands.stateBytes * step.run.batch) / rates.bytesPerSecond;
    memorySeconds += activationTraffic * rows *
                     static_cast<double>(onCpu ? demands.cpuWorkingBytes : demands.gpuWorkingBytes) /
                     rates.bytesPerSecond;

    overheadSeconds += overheadOf(module, *this, onCpu, rates, step.whole);
    scale(rates, step);
    const bool isHeld =
        !step.holdsBlocks.empty() && id > outline.blockList() && id < outline[outline.blockList()].end;
    fetchedBytes *= isHeld ? use.chance : use.calls;
    diskBytes *= isHeld ? use.chance : use.calls;
    gatheredRows *= use.calls;
}

ModuleCost ModuleCost::ofAttending(const OutlineModule& module, const Placement& placement,
                                   const Rates& rates, const StepShape& step) {
    ModuleCost cost(step.useOf(module));
    addAttention(cost, module, placement, rates, step);
    cost.scale(rates, step);
    return cost;
}

void ModuleCost::scale(const Rates& rates, const StepShape& step) {
    for (double* part : {&memorySeconds, &arithmeticSeconds, &overheadSeconds})
        *part *= use.calls * (step.whole.isPrompt() ? rates.promptScale : rates.tokenScale);
}

}  // namespace layerlane
