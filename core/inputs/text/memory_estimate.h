#pragma once

#include <filesystem>

#include "core/base/gguf_vocabulary.h"
#include "core/base/tokenizer_memory.h"

namespace layerlane {

/// What Tokenizer::fromFolder() would take, by a count of the entries in its files. It errs on the side of
/// too much, and is nothing if the folder has no tokenizer that can be read.
TokenizerMemory estimateTokenizerMemory(const std::filesystem::path& folder);
/// The same for Tokenizer::fromGguf(), by the lengths of the lists.
TokenizerMemory estimateTokenizerMemory(const GgufVocabulary& vocabulary);

}  // namespace layerlane
