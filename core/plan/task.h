#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace layerlane {

/// What a model is for, which decides what it takes and gives.
enum class Task : uint8_t { ContinueText, FillMask, ClassifyText, ClassifyImage, TransformText, Transcribe };

/// As transformers' pipelines call them.
constexpr std::array<std::string_view, 6> taskNames{"text-generation",      "fill-mask",
                                                    "text-classification",  "image-classification",
                                                    "text2text-generation", "automatic-speech-recognition"};

constexpr bool takesFiles(Task task) {
    return task == Task::ClassifyImage || task == Task::Transcribe;
}

constexpr bool hasEncoderAndDecoder(Task task) {
    return task == Task::TransformText || task == Task::Transcribe;
}

constexpr bool generates(Task task) {
    return task == Task::ContinueText || hasEncoderAndDecoder(task);
}

}  // namespace layerlane
