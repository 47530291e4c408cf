#include "core/models/towers/sketch.h"

#include <ATen/ATen.h>

#include "core/base/error.h"
#include "core/base/module_path.h"

namespace layerlane {

Sketch& Sketch::addTower(Composite& parent, const std::string& name, const std::string& className) {
    auto& tower = parent.addPart<Sketch>(name, className);
    tower.isTower_ = true;
    tower.setCalls({.share = 0});
    return tower;
}

Sketch& Sketch::part(const std::string& name, const std::string& className) {
    return addPart<Sketch>(name, className);
}

Sketch& Sketch::list(const std::string& name, int64_t count, const std::string& className,
                     const std::function<void(Sketch&)>& fill) {
    PartList& parts = PartList::addTo(*this, name);
    for (int64_t index = 0; index < count; ++index) fill(parts.append<Sketch>(className));
    return *this;
}

Sketch& Sketch::leaf(const std::string& name, const std::string& className) {
    part(name, className);
    return *this;
}

Sketch& Sketch::activation(const std::string& name, const JsonView& setting, const std::string& fallback) {
    return leaf(name, Activation::read(setting, fallback).className);
}

Sketch& Sketch::linears(Names names, int64_t inputs, int64_t outputs, Bias bias) {
    // These are real layers, since quantisers and adapters change those of towers too.
    for (const char* name : names) addLinear(name, inputs, outputs, bias == Bias::Yes);
    return *this;
}

Sketch& Sketch::embedding(const std::string& name, int64_t rows, int64_t width) {
    addEmbedding(name, rows, width);
    return *this;
}

Sketch& Sketch::layerNorms(Names names, int64_t width) {
    for (const char* name : names)
        part(name, "LayerNorm").parameter("weight", {width}).parameter("bias", {width});
    return *this;
}

Sketch& Sketch::norms(Names names, const std::string& className, int64_t width) {
    for (const char* name : names) part(name, className).parameter("weight", {width});
    return *this;
}

Sketch& Sketch::convolution(const std::string& name, c10::IntArrayRef shape, Bias bias) {
    Sketch& added = part(name, concat("Conv", shape.size() - 2, "d")).parameter("weight", shape);
    if (bias == Bias::Yes) added.parameter("bias", {shape.front()});
    return *this;
}

Sketch& Sketch::parameter(const std::string& name, c10::IntArrayRef shape) {
    addWeight(name, shape);
    return *this;
}

Sketch& Sketch::buffers(Names names, c10::IntArrayRef shape) {
    for (const char* name : names) addBuffer(name, at::zeros(shape, dtype()));
    return *this;
}

ModuleDemands Sketch::demands() const {
    return {.operators = 0, .calls = calls(), .isDormant = isTower_};
}

Value Sketch::forward(Arguments& /*arguments*/) {
    throw Error(concat(describePath(path()), " is for pictures or sounds, which are not supported yet."));
}

}  // namespace layerlane
