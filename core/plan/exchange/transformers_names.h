#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/plan/model/outline.h"

namespace layerlane {

/// One of the names that a device map may have for a tensor of an outline.
struct TensorAlias {
    ModuleId owner = rootModule;
    /// Null for a name that the outline lacks, such as a tied head's; that goes where `owner` goes.
    const OutlineTensor* tensor = nullptr;
    std::string name;
};

/// How much is known of the names that transformers gives a model's tensors on loading its checkpoint.
enum class Renaming : uint8_t {
    Known,
    /// The model's class is not one of those that were looked at.
    UnknownClass,
    /// transformers rearranges them by code of its own, which no table describes.
    Irregular,
};

/// Whether the class is among those of transformers that were looked at. All that generate text were.
bool isKnownClassOfTransformers(std::string_view className);

/// For an outline with Naming::Stored.
Renaming renamingOf(const Outline& outline);

/// The outline's own names, in order. The outline must outlive the result, here and below.
std::vector<TensorAlias> ownNames(const Outline& outline);

/// The names that transformers has at run time. Tensors that it joins share a name, and one that it splits
/// has several. Where nothing else is known, they are the outline's own.
std::vector<TensorAlias> transformersNames(const Outline& outline);

/// For a built-in model, the names that transformers had before version 5, which its checkpoints still have.
std::vector<TensorAlias> formerNames(const Outline& outline);

/// Whether transformers has given that name to modules or buffers that no checkpoint holds anything of, such
/// as "rotary_emb" or "act_fn".
bool isWeightlessName(std::string_view lastSegment);

}  // namespace layerlane
