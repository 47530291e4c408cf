#pragma once

#include "app/cli/job.h"
#include "core/generation/own_sampling.h"

// What `chat` and `api` have in common.
namespace layerlane::cli {

SamplingChoices samplingChoicesOf(const Options& options);

/// One sentence on where the model's weights are, and how long its context is.
std::string describePlacing(const Job::Planned& planned, int64_t context);

/// A line on standard error, which a terminal shows faintly.
void remark(const std::string& text);
/// The same, for text that comes in pieces.
void remarkPiece(const std::string& text);

}  // namespace layerlane::cli
