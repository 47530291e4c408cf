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
    RunGraph,
    /// A model without a head, which gives the last hidden state of each position.
    EmbedText,
    EmbedImage
};

/// The name that transformers' pipelines use for the task, such as "text-generation".
std::string_view nameOf(Task task);
/// Reads such a name. An absent value means ContinueText, and an unknown one throws InputError.
Task readTask(const JsonView& view);

constexpr bool readsPictures(Task task) {
    return task == Task::ClassifyImage || task == Task::EmbedImage;
}

constexpr bool embeds(Task task) {
    return task == Task::EmbedText || task == Task::EmbedImage;
}

/// Whether a single pass gives an output for every position, rather than one for each sequence.
constexpr bool answersEachPosition(Task task) {
    return task == Task::FillMask || embeds(task);
}

/// Whether its inputs are files (pictures, sounds or tensors) rather than text.
constexpr bool takesFiles(Task task) {
    return readsPictures(task) || task == Task::Transcribe || task == Task::RunGraph;
}

/// Whether a run's size depends on a number of tokens.
constexpr bool hasContext(Task task) {
    return !readsPictures(task) && task != Task::RunGraph;
}

constexpr bool hasEncoderAndDecoder(Task task) {
    return task == Task::TransformText || task == Task::Transcribe;
}

constexpr bool generates(Task task) {
    return task == Task::ContinueText || hasEncoderAndDecoder(task);
}

}  // namespace layerlane
