#pragma once

#include <cstdint>
#include <string_view>

#include "core/base/json_view.h"

namespace layerlane {

/// What a model is for, which decides what it takes and gives.
enum class Task : uint8_t {
    ContinueText,
    FillMask,
    ClassifyText,
    ClassifyImage,
    TransformText,
    Transcribe,
    /// An exported graph, from named tensors to named tensors.
    RunGraph
};

/// As transformers' pipelines call it.
std::string_view nameOf(Task task);
/// ContinueText if it is absent.
Task readTask(const JsonView& view);

constexpr bool takesFiles(Task task) {
    return task == Task::ClassifyImage || task == Task::Transcribe || task == Task::RunGraph;
}

/// Whether a run's size depends on a number of tokens.
constexpr bool hasContext(Task task) {
    return task != Task::ClassifyImage && task != Task::RunGraph;
}

constexpr bool hasEncoderAndDecoder(Task task) {
    return task == Task::TransformText || task == Task::Transcribe;
}

constexpr bool generates(Task task) {
    return task == Task::ContinueText || hasEncoderAndDecoder(task);
}

}  // namespace layerlane
