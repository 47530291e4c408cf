#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What GGUF calls the modules of the built-in families.
namespace layerlane {

struct GgufName {
    std::string_view gguf;
    std::string_view module;
};

/// The names of the families that share a layout.
struct GgufNaming {
    /// The path of the list of blocks, which GGUF calls "blk".
    std::string_view blocks;
    /// The modules outside the blocks, and those within one. A name that comes several times stands for one
    /// tensor that holds the rows of each of its modules in turn.
    std::span<const GgufName> outer;
    std::span<const GgufName> inner;

    /// The modules that a GGUF name such as "blk.3.attn_q" stands for. If it is one for experts, such as
    /// "blk.3.ffn_up_exps", each path has `anyExpert` in the place of an expert's number. Empty if unknown.
    std::vector<std::string> modulesOf(std::string_view name) const;
};

constexpr std::string_view anyExpert = "*";
/// `path` with that expert's number in the place of `anyExpert`.
std::string pathOfExpert(std::string path, int64_t expert);

/// The naming of a GGUF architecture such as "qwen3moe". Null unless its family is built in.
const GgufNaming* ggufNamingOf(std::string_view architecture);
/// The architectures that have one, as a list for a message.
std::string builtInGgufArchitectures();
/// The naming of a built-in model by its class, such as "MixtralForCausalLM". Null if it has none.
const GgufNaming* ggufNamingOfClass(std::string_view className);

/// GGUF's name for a module of any family, by its path within a block, or else by the last part of its path.
std::optional<std::string_view> ggufNameOf(std::string_view module);

/// Whether it is one of the tensors that scale the rotary frequencies, which belong to no module.
bool isRopeFactorsName(std::string_view name);

}  // namespace layerlane
