#pragma once

#include "core/base/gguf_vocabulary.h"
#include "core/checkpoint/formats/gguf.h"

namespace layerlane {

/// Reads nothing from the file, but keeps it open for the lists.
GgufVocabulary vocabularyOf(const GgufMetadata& metadata);

}  // namespace layerlane
