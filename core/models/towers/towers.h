#pragma once

#include <string>

#include "core/models/parts/composite.h"

// The parts of vision-language models that take pictures or sounds. They are built only as structure.
namespace layerlane {

/// Adds one or more towers to `parent`. `config` is the whole model's, and `family` starts its class names.
using TowerBuilder = void(Composite& parent, const JsonView& config, const std::string& family);

/// Each of these three also adds the projector that follows the tower.
TowerBuilder addSiglipTower;
TowerBuilder addPixtralTower;
TowerBuilder addLlama4Tower;

/// Qwen3-VL's has further mergers, which feed the first text layers.
TowerBuilder addQwen3VlTower;
TowerBuilder addQwenTower;
TowerBuilder addGlmTower;

/// These stand on either side of the text model.
TowerBuilder addKimiTower;
TowerBuilder addKimiProjector;
TowerBuilder addGemma4VisionTower;
TowerBuilder addGemma4AudioTowerAndEmbedders;

}  // namespace layerlane
