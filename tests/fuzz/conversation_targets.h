#pragma once

#include "tests/fuzz/targets.h"

namespace layerlane::test {

/// The body of a request to the endpoint, which a chat template then renders.
FuzzTarget apiRequestTarget();
/// What a model writes, with its reasoning and its calls.
FuzzTarget replyTarget();
/// The headers that decide whether a request is let in.
FuzzTarget accessTarget();

}  // namespace layerlane::test
