#include "core/engine/measure/call_probes.h"

#include <ATen/ATen.h>

#include <cmath>
#include <utility>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/engine/decode/decoding.h"
#include "core/nn/dtypes.h"
#include "core/report/protocol/tables.h"

namespace layerlane {
namespace {

void addShapes(Value& value, std::string& list) {
    value.forEachTensor([&](const at::Tensor& tensor) {
        if (!tensor.defined()) return;
        list += concat(list.empty() ? "" : ", ", toDType(tensor.scalar_type()).name, " ",
                       formatShape(tensor.sizes().vec()));
    });
}

}  // namespace

class FiniteCheck::Looking final : public Hook {
public:
    explicit Looking(std::optional<std::string>& first) : first_(first) {}

    void afterForward(Module& module, Value& output) override {
        output.forEachTensor([&](const at::Tensor& tensor) {
            if (!first_ && tensor.defined() && !isFinite(tensor)) first_ = module.path();
        });
    }

private:
    std::optional<std::string>& first_;
};

FiniteCheck::FiniteCheck(Module& model, Hosts* hosts) : HostObserver(hosts) {
    const auto hook = std::make_shared<Looking>(first_);
    for (Module* module : model.subtree()) hooks_.add(*module, hook);
}

void FiniteCheck::heard(const HostStage& /*stage*/, const Hosts::Reply& reply) {
    if (const JsonView path = reply.message.view()["non_finite"]; path && !first_) first_ = path.text();
}

class ShapeRecorder::Recording final : public Hook {
public:
    Recording(std::vector<CallShapes>& shapes, ModuleId id, Phase phase)
        : shapes_(shapes), call_{id, phase} {}

    void beforeForward(Module& /*module*/, Arguments& arguments) override {
        call_.input.clear();
        call_.output.clear();
        for (Value& argument : arguments.positional) addShapes(argument, call_.input);
    }

    void afterForward(Module& /*module*/, Value& output) override {
        addShapes(output, call_.output);
        // A prompt's chunks call it again and again, and the last call stands for all.
        if (!place_) place_ = shapes_.size();
        shapes_.resize(std::max(shapes_.size(), *place_ + 1));
        shapes_[*place_] = call_;
    }

private:
    std::vector<CallShapes>& shapes_;
    CallShapes call_;
    std::optional<size_t> place_;
};

ShapeRecorder::ShapeRecorder(const std::vector<Module*>& modules, Phase phase, Hosts* hosts)
    : HostObserver(hosts), phase_(phase) {
    for (ModuleId id = rootModule; std::cmp_less(id, modules.size()); ++id) {
        if (modules[id] != nullptr) hooks_.add(*modules[id], std::make_shared<Recording>(shapes_, id, phase));
    }
}

void ShapeRecorder::heard(const HostStage& /*stage*/, const Hosts::Reply& reply) {
    for (CallShapes& call : protocol::readCallShapes(reply.message.view()["shapes"])) {
        const auto [place, isNew] = placesOfHeard_.try_emplace(call.module, shapes_.size());
        (isNew ? shapes_.emplace_back() : shapes_[place->second]) = std::move(call);
    }
}

std::optional<std::string> firstNonFiniteModule(OpenModel& model, const RunInputs& inputs, int64_t step) {
    Decoding decoding(model, inputs, {});
    decoding.setGuessing(false);
    for (int64_t earlier = 0; earlier < step; ++earlier) decoding.accept(decoding.step());
    FiniteCheck check(model.module(), model.sessionPlan().hosts);
    decoding.step();
    return check.takeFirst();
}

bool isFinite(const at::Tensor& tensor) {
    if (!tensor.is_floating_point() || tensor.numel() == 0) return true;
    // Not aminmax, which would copy a tensor that is not contiguous.
    return std::isfinite(tensor.amin().item<double>()) && std::isfinite(tensor.amax().item<double>());
}

}  // namespace layerlane
