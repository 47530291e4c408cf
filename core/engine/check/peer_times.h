#pragma once

#include <optional>

#include "core/engine/check/trial.h"

namespace layerlane::check {

/// The seconds for a token.
struct PeerTimes {
    /// Of transformers, with the whole model on the card.
    double resident = 0;
    /// Of accelerate, with some layers streamed from RAM.
    double streamed = 0;
};

/// The environment variable that names a Python which has transformers and accelerate.
constexpr const char* peerPythonVariable = "LAYERLANE_PYTHON";

/// Has that Python run the subject's shape on GPU 0, which must have room. `isInRam` has each layer's path.
/// Gives nothing if no Python is named, and throws Error if it fails.
std::optional<PeerTimes> timePeers(const Check& check, const Subject& subject, const Json& isInRam);

}  // namespace layerlane::check
