#pragma once

#include <istream>

#include "core/engine/engine.h"
#include "core/engine/event_writer.h"

namespace layerlane {

/// Answers requests from `input`, one at a time and in order, until it ends. Stop is heard at once, and so is
/// the loss of the sink's reader.
void serve(Engine& engine, std::istream& input, const EventWriter::Sink& sink);

}  // namespace layerlane
