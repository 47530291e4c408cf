#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "core/checkpoint/gguf/gguf_names.h"

namespace layerlane {

class GgufConfig;

/// One value of general.architecture that runs as a built-in family.
struct GgufArchitecture {
    std::string_view name;
    /// The classes that it stands for, with a space between two.
    std::string_view classes;
    GgufNaming naming;
    /// Writes the settings that are not common to all architectures.
    void (*describe)(GgufConfig& config) = nullptr;
    /// Whether its last blocks may be for drafting further tokens. Those are not run.
    bool mayHaveDraftBlocks = false;
};

/// Null unless its family is built in.
const GgufArchitecture* ggufArchitectureNamed(std::string_view name);
const std::vector<GgufArchitecture>& ggufArchitectures();

// Each of these has a file in the folder "architectures".
std::vector<GgufArchitecture> llamaGgufs();
std::vector<GgufArchitecture> gemmaGgufs();
std::vector<GgufArchitecture> gptGgufs();
std::vector<GgufArchitecture> deltaNetGgufs();
std::vector<GgufArchitecture> deepSeekGgufs();
std::vector<GgufArchitecture> nemotronGgufs();

/// Lists of names that several architectures share. The first entry for a module is the name that llama.cpp's
/// converter writes.
namespace gguf_names {

/// The embedding, the last norm and the head, as in Llama.
GgufNames outer();
/// A block's first norm, and Llama's `self_attn`.
GgufNames attention();
/// The projections of the gated MLP at `path`. `suffix` follows their names, as "_shexp" does.
GgufNames mlp(const std::string& path, const std::string& suffix = "");
/// The projections of each expert in the list at `path`.
GgufNames experts(const std::string& path);
GgufNames joined(std::initializer_list<GgufNames> lists);

}  // namespace gguf_names
}  // namespace layerlane
