#pragma once

#include <string>

namespace layerlane {

/// Whisper's code for a language's English name in lower case: "de" for "german". Any other text is given
/// back.
std::string languageCodeOf(const std::string& name);

}  // namespace layerlane
