#include "core/models/parts/composite.h"

#include <ATen/ATen.h>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/stored_names.h"

namespace layerlane {

bool Materials::replacesConv1D(const std::string& path, int64_t inputs, int64_t outputs) const {
    if (!quantisation.convertsConv1D) return false;
    if (!stored) return static_cast<bool>(quantisation.encodingOf({{path}, outputs, inputs}));
    const auto found = findStored(*stored, joinPath(path, "weight"), basePrefix);
    return found != stored->end() && found->second.encoding;
}

const TensorLocation* Composite::findInCheckpoint(const std::string& name) const {
    if (!materials_->stored) return nullptr;
    const auto found = findStored(*materials_->stored, joinPath(path(), name), materials_->basePrefix);
    return found != materials_->stored->end() ? &found->second : nullptr;
}

Module& Composite::addLinear(const std::string& name, int64_t inputs, int64_t outputs, bool bias) {
    return add<Linear>(name, inputs, outputs, LinearOptions{bias, dtype()});
}

Module& Composite::addHead(const std::string& name, int64_t inputs, int64_t outputs, Module* table,
                           bool bias) {
    Module& head = add<Linear>(name, inputs, outputs,
                               LinearOptions{.bias = bias, .dtype = dtype(), .makesLogits = true});
    if (table != nullptr) head.weight("weight").tieTo(table->weight("weight"));
    return head;
}

Module& Composite::addEmbedding(const std::string& name, int64_t rows, int64_t width) {
    return add<Embedding>(name, rows, width, dtype());
}

Module& Composite::addLayerNorm(const std::string& name, int64_t width, double epsilon) {
    return add<LayerNorm>(name, width, epsilon, dtype());
}

Module& Composite::addActivation(const std::string& name, const Activation& activation, int64_t width) {
    return adopt(name, activation.makeModule(bytes(width)));
}

void Composite::addDropout(const std::string& name, const std::string& className) {
    add<Function>(
        name, className, [](const at::Tensor& input) { return input; }, ModuleDemands{.operators = 0});
}

Weight& Composite::addWeight(const std::string& name, c10::IntArrayRef shape,
                             std::optional<at::ScalarType> type) {
    return addParameter(name, shape, type.value_or(dtype()),
                        [](const at::Tensor& tensor) { tensor.zero_(); });
}

Weight& Composite::addStoredBuffer(const std::string& name, c10::IntArrayRef shape, at::ScalarType type) {
    Weight& buffer = addBuffer(name, at::zeros(shape, type));
    buffer.unload();
    return buffer;
}

Value PartList::forward(Arguments& /*arguments*/) {
    throw Error(concat(describePath(path()), " is a ModuleList, which cannot be called. Call its elements."));
}

}  // namespace layerlane
