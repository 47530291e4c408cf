#pragma once

#include <string>

#include "core/checkpoint/quantisation/quantisation_config.h"
#include "core/checkpoint/tensor_index.h"

// A quantised layer's tensors in a checkpoint, and making one entry of them.
namespace layerlane {

/// Whether `tensors` has a quantised matrix below `path`, whose planes have yet to be gathered.
bool holdsPlanes(const TensorIndex& tensors, const std::string& path);

/// Replaces the planes and notes below `path` by one entry, "<path>.weight", whose planes are sure to be as
/// EncodingLayout describes them. holdsPlanes() must be true. Of files on this machine, it reads the notes
/// and the group index.
///
/// Throws InputError if a plane is missing, damaged or does not fit `layer`, and NotBuiltIn for a form that
/// has no decoder.
void gatherPlanes(TensorIndex& tensors, const std::string& path, const LinearLayer& layer,
                  const QuantisationConfig& config);

/// Whether the tensor is one that quantisers save about inputs, outputs or the KV cache, or about a weight's
/// form. None is needed to decode a weight.
bool isQuantisersNote(std::string_view name);
/// Whether it is a note or a side plane, whose type belongs to its format.
bool isQuantisersTensor(std::string_view name);

}  // namespace layerlane
