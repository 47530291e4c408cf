#pragma once

#include <memory>
#include <vector>

#include "core/engine/open/open_model.h"

namespace layerlane {

/// How to spoil a matrix.
struct Rounding {
    Precision precision = Precision::Model;
    /// The rounding's error is multiplied by this, so that it stands out from that of computing in 16 bits.
    double gain = 1;
    /// Only every so many rows are rounded.
    int64_t rowStep = 1;
};

/// Computes what a module of a model would give if its matrix were rounded, whatever plan is in force. It
/// reads the matrix from the checkpoint, a slice at a time, and computes on the CPU.
class LossyTwin {
public:
    /// The model must have its weights, and outlive this.
    explicit LossyTwin(const OpenModel& model);

    /// The module must be one of a MatrixGroup. Its arguments must be on the CPU.
    Value call(ModuleId id, const Arguments& input, const Rounding& rounding) const;

    /// The most RAM that a call with so many tokens takes, with a copy of the module's true output.
    static int64_t workingBytes(const OutlineModule& module, int64_t tokens);

private:
    std::string storedName(const Weight& weight) const;

    std::shared_ptr<const WeightSource> weights_;
    std::unique_ptr<Model> twin_;
    std::vector<Module*> modules_;
};

}  // namespace layerlane
