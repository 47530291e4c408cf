#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/plan/layout.h"

// The types that modules are really stored in, and their sizes, as users are shown them.
namespace layerlane {

/// "Q4_K" or "GPTQ int4" for an encoded tensor. Otherwise the short name of its dtype, such as "bf16".
std::string typeName(const Encoding& encoding, std::string_view dtype);
/// What a precision's own type is called, such as "int8" or "Q4_K". Empty for Precision::Model.
std::string typeName(Precision precision);

/// Adds up some tensors by the types that they are stored in. Tied tensors count once for each such type.
class StoredSummary {
public:
    StoredSummary() = default;
    /// Of the module and all below it.
    StoredSummary(const Layout& layout, ModuleId id);

    /// Adds the module's own tensors, without its children's.
    void add(const OutlineModule& module, const Placement& placement);
    void add(const StoredSummary& other);

    int64_t bytes() const;
    /// The types' names, starting with the one that holds the most bytes. Vectors, such as norms and biases,
    /// count only if there is no matrix.
    std::vector<std::string> types() const;
    /// At most two of those, as in "Q4_K", "Q4_K, Q6_K" or "Q4_K, Q6_K +1".
    std::string briefTypes() const;

private:
    struct Share {
        Encoding encoding;
        std::string dtype;
        bool isVector = false;
        int64_t bytes = 0;
    };

    static void addShare(std::vector<Share>& shares, const Share& share);
    std::vector<Share> allShares() const;

    std::vector<Share> untied_;
    /// By the names of their storage and of their type.
    std::map<std::pair<std::string, std::string>, Share> tied_;
};

/// Gives the summary of any module of a layout, and keeps those of large modules, so that asking for a module
/// and its ancestors goes through its tensors once. Make a new one when the layout changes.
class StoredSummaries {
public:
    StoredSummary of(const Layout& layout, ModuleId id) const;

private:
    mutable std::unordered_map<ModuleId, StoredSummary> kept_;
};

}  // namespace layerlane
