#pragma once

#include <memory>
#include <string>

#include "core/engine/open/architecture.h"
#include "core/engine/open/opener.h"

// The opener of each format. Each is in the file of its name.
namespace layerlane {

/// Safetensors or PyTorch files as transformers saves them, or an offload folder of accelerate's.
std::unique_ptr<Opener> transformersOpener(Architecture architecture, Checkpoint checkpoint);
/// A config without weights. `whyNoWeights` is a sentence with its remedy.
std::unique_ptr<Opener> configOpener(Architecture architecture, std::string whyNoWeights);
/// A GGUF, whatever config lies beside it.
std::unique_ptr<Opener> ggufOpener(Checkpoint checkpoint);
/// A pipeline of diffusers.
std::unique_ptr<Opener> pipelineOpener(Checkpoint checkpoint);
/// A .pt2 archive of torch.export, by its name among the model's files.
std::unique_ptr<Opener> graphOpener(std::string archiveName);

}  // namespace layerlane
