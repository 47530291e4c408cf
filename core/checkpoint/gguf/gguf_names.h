#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What GGUF calls the modules of the built-in families.
namespace layerlane {

struct GgufName {
    /// What becomes of the shape that the file gives a weight.
    enum class Shape : uint8_t {
        Kept,
        /// It is a vector.
        Flat,
        /// It is a matrix with the rows of all its stacked matrices, or with one row if it is a vector.
        Rows,
        /// [channels, width] is [channels, 1, width].
        Convolution
    };

    std::string gguf;
    std::string module;
    Shape shape = Shape::Kept;
};
using GgufNames = std::vector<GgufName>;

/// The names of the families that share a layout.
struct GgufNaming {
    /// The path of the list of blocks, which GGUF calls "blk".
    std::string_view blocks;
    /// The modules outside the blocks, and those within one. A name that comes several times stands for one
    /// tensor that holds the rows of each of its modules in turn, of those that the block has.
    GgufNames outer;
    GgufNames inner;
    /// Tensors that are no module's weight or bias, by their whole names on both sides, less any block's.
    GgufNames loose;

    /// The entries for a GGUF name such as "blk.3.attn_q", with whole paths. If it is one for experts, such
    /// as "blk.3.ffn_up_exps", each path has `anyExpert` in the place of an expert's number. Empty if
    /// unknown.
    GgufNames entriesOf(std::string_view name) const;
    /// The same for one of the loose tensors, such as "blk.3.ssm_a".
    GgufNames looseEntriesOf(std::string_view name) const;
    /// The paths of entriesOf().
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
