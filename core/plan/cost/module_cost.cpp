#include "core/plan/cost/module_cost.h"

#include <algorithm>
#include <cmath>

#include "core/base/encoding_costs.h"
#include "core/plan/model/recorded_demands.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// The share of the matrix rate that attention reaches, with its small tiles and its softmax.
constexpr double attentionEfficiency = 0.4;
/// Each byte of an activation is written once and read about twice.
constexpr double activationTraffic = 3;

double matrixRate(const StoredForm& form, const Rates& rates) {
    return form.itemBytes < 4 ? rates.halfOperationsPerSecond : rates.operationsPerSecond;
}

/// For one weight, in float32 operations.
double cpuOperations(const OutlineModule& module, const StoredForm& form, const Rates& rates, double rows) {
    const Encoding& encoding = form.encoding;
    if (roundsInputs(encoding) && !hasRowsOfInputs(module, form)) {
        const CpuCost cost = roundedProductCost(encoding.codec);
        return cost.decoding * std::ceil(rows / mostRoundedTokens) + cost.perToken * rows;
    }
    const double decoding = multipliesDirectly(encoding) ? 0 : tileDecodingCost(encoding);
    // Tiles are widened, and then multiplied with whole panels.
    if (rows >= manyTokens) {
        const double gain =
            mayWidenForLibTorch(encoding) ? matrixRate(form, rates) / rates.operationsPerSecond : 1;
        return decoding * std::ceil(rows / 256) + 2 / gain * std::ceil(rows / 16) * 16;
    }
    // The CPU widens in registers, for three rows at a time and always in float32.
    return decoding + 2 * (1.3 * rows + (encoding.codec == Codec::Float8 && decoding == 0 ? 3.5 : 1) *
                                            std::ceil(rows / 3));
}

void addCpuProduct(ModuleCost& cost, const OutlineModule& module, const StoredForm& form, const Rates& rates,
                   double rows) {
    const double memory = static_cast<double>(form.bytes) / rates.bytesPerSecond;
    const double arithmetic = static_cast<double>(form.rows * form.width) *
                              cpuOperations(module, form, rates, rows) / rates.operationsPerSecond;
    if (rows >= manyTokens) {
        cost.memorySeconds += memory;
        cost.arithmeticSeconds += arithmetic;
        return;
    }
    // A core that is kept busy has fewer loads in flight, so the shorter of the two is not wholly hidden.
    (arithmetic > memory ? cost.arithmeticSeconds : cost.memorySeconds) += std::hypot(arithmetic, memory);
}

void addGpuProduct(ModuleCost& cost, const OutlineModule& module, const StoredForm& form, const Rates& rates,
                   double rows) {
    const auto elements = static_cast<double>(form.rows * form.width);
    const double memory = static_cast<double>(form.bytes) / rates.bytesPerSecond;
    const bool isDecoded = form.encoding && decodesInRegisters(module, form, rows);
    // Our kernel has no tensor cores. It spends about two instructions on a weight for each token.
    const double arithmetic =
        isDecoded ? 2 * elements * (2 * rows + gpuDecodingCost(form.encoding)) / rates.operationsPerSecond
                  : 2 * elements * rows / matrixRate(form, rates);
    (arithmetic > memory ? cost.arithmeticSeconds : cost.memorySeconds) += std::max(arithmetic, memory);
    // For cuBLAS the matrix is written out in the wider type, and read again.
    if (form.encoding && !isDecoded)
        cost.memorySeconds += 2 * static_cast<double>(form.itemBytes) * elements / rates.bytesPerSecond;
}

void addAttention(ModuleCost& cost, const OutlineModule& module, bool onCpu, const Rates& rates,
                  const PassShape& pass, double rows) {
    const ModuleDemands& demands = module.demands;
    int64_t keys = pass.run.positions(demands.sourcePositions.value_or(module.calls.positions));
    if (demands.cacheBytesPerToken > 0 && !demands.sourcePositions)
        keys = pass.isPrompt ? (keys + 1) / 2 : keys + pass.run.newTokens / 2;
    if (demands.cacheWindow > 0) keys = std::min(keys, demands.cacheWindow);
    cost.memorySeconds += static_cast<double>(demands.cacheBytesPerToken) *
                          static_cast<double>(pass.run.batch * keys) / rates.bytesPerSecond;
    cost.arithmeticSeconds +=
        static_cast<double>(demands.operationsPerPair) * rows * static_cast<double>(keys) /
        (attentionEfficiency * (onCpu ? rates.operationsPerSecond : rates.halfOperationsPerSecond));
}

SizeExpression::Lookup sizesOf(const PassShape& pass) {
    return sizesOfPass(pass.run, pass.isPrompt, pass.run.newTokens / 2);
}

PassShape::Use recordedUse(const RecordedDemands& demands, const PassShape& pass) {
    const SizeExpression::Lookup sizes = sizesOf(pass);
    PassShape::Use use{demands.calls.empty() ? 0.0 : 1.0};
    for (const RecordedCall& call : demands.calls) {
        use.rows += call.rows.evaluate(sizes);
        use.inputBytes += call.input.evaluate(sizes);
        use.outputBytes += call.output.evaluate(sizes);
    }
    return use;
}

void addRecorded(ModuleCost& cost, const OutlineModule& module, const Rates& rates, const PassShape& pass) {
    const SizeExpression::Lookup sizes = sizesOf(pass);
    for (const RecordedCall& call : module.demands.recorded->calls) {
        cost.arithmeticSeconds += call.operations.evaluate(sizes) / rates.operationsPerSecond +
                                  call.halfOperations.evaluate(sizes) / rates.halfOperationsPerSecond;
        cost.memorySeconds += call.traffic.evaluate(sizes) / rates.bytesPerSecond;
    }
}

}  // namespace

PassShape::Use PassShape::useOf(const OutlineModule& module) const {
    if (module.demands.recorded) return recordedUse(*module.demands.recorded, *this);
    if (module.calls.share == 0 || (!isPrompt && !module.calls.repeats)) return {0, 0};
    const bool allTokens = isPrompt && (!module.demands.makesLogits || run.allLogits);
    const double rows = static_cast<double>(run.batch) *
                        static_cast<double>(allTokens ? run.positions(module.calls.positions) : 1);
    const auto on = [&](double chance, double vectors) {
        return Use{chance, vectors, vectors * static_cast<double>(module.demands.inputBytes),
                   vectors * static_cast<double>(module.demands.outputBytes)};
    };
    if (!module.isRouted()) return on(1, rows);
    const double share = run.routing.shareOf(module);
    const double chance = 1 - std::pow(1 - share, rows);
    return on(chance, rows * share / chance);
}

ModuleCost::ModuleCost(const Outline& outline, ModuleId id, const Placement& placement, const Rates& rates,
                       const PassShape& pass)
    : use(pass.useOf(outline[id])) {
    if (use.chance == 0) return;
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
            addCpuProduct(*this, module, form, rates, rows);
        } else {
            addGpuProduct(*this, module, form, rates, rows);
        }
    }
    if (demands.recorded) addRecorded(*this, module, rates, pass);
    if (!demands.recorded && demands.cacheBytesPerToken + demands.operationsPerPair > 0)
        addAttention(*this, module, onCpu, rates, pass, rows);
    memorySeconds += activationTraffic * rows *
                     static_cast<double>(onCpu ? demands.cpuWorkingBytes : demands.gpuWorkingBytes) /
                     rates.bytesPerSecond;

    const double overhead =
        module.role == ModuleRole::List ? 0 : static_cast<double>(demands.operators) * rates.callSeconds;
    // A GPU works while the host issues the next operators.
    overheadSeconds = onCpu ? overhead : std::max(overhead - seconds(), overhead / 2);
    for (double* part : {&memorySeconds, &arithmeticSeconds, &overheadSeconds})
        *part *= use.chance * (pass.isPrompt ? rates.promptScale : rates.tokenScale);
    fetchedBytes *= use.chance;
    diskBytes *= use.chance;
}

}  // namespace layerlane
