#pragma once

#include <istream>

#include "core/engine/engine.h"
#include "core/engine/serve/event_writer.h"

namespace layerlane {

/// Answers requests from `input`, one at a time and in order, until it ends. Stop is heard at once, and so is
/// the loss of the sink's reader. After reporting a failure that leaves the GPUs useless it calls
/// `endProcess`, since it cannot return while `input` is being read.
void serve(Engine& engine, std::istream& input, const EventWriter::Sink& sink,
           const std::function<void()>& endProcess = {});

}  // namespace layerlane
