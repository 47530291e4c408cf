#include "core/plan/inferred/name_tree.h"

#include <algorithm>
#include <deque>
#include <map>
#include <memory_resource>
#include <optional>
#include <tuple>
#include <utility>

#include "core/base/module_path.h"
#include "core/base/platform/system.h"
#include "core/checkpoint/limits.h"

namespace layerlane {
namespace {

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(
        words, [&](std::string_view word) { return name.find(word) != std::string_view::npos; });
}

bool isOneOf(std::string_view name, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, name) != words.end();
}

bool isListIndex(std::string_view name) {
    return name.find_first_not_of("0123456789") == std::string_view::npos;
}

class NameTree {
public:
    explicit NameTree(const TensorIndex& tensors) : file_(*tensors.begin()->second.file) {
        nodes_.emplace_back(&arena_);
        for (const auto& entry : tensors) add(entry, tensors);
        findSharedPlaces(tensors);
        markLists(nodes_.front());
    }

    std::vector<OutlineModule> modules() {
        // With room for a tied head.
        modules_.reserve(nodes_.size() + 1);
        const std::jthread ahead = faultInAhead(modules_.data(), modules_.capacity() * sizeof(OutlineModule));
        emit(nodes_.front(), "", false);
        return std::move(modules_);
    }

private:
    struct Node {
        explicit Node(std::pmr::memory_resource* arena) : children(arena), tensors(arena) {}

        std::pmr::map<std::string_view, Node*> children;
        std::pmr::vector<const TensorIndex::value_type*> tensors;
        bool isList = false;
        bool holdsList = false;
    };

    Node& childOf(Node& node, std::string_view name) {
        // A path cannot have an empty part.
        Node*& child = node.children[name.empty() ? "_" : name];
        if (child != nullptr) return *child;
        if (std::ssize(nodes_) >= checkpoint_limit::modules)
            refuseExcess(file_, checkpoint_limit::modules, "modules");
        return *(child = &nodes_.emplace_back(&arena_));
    }

    void add(const TensorIndex::value_type& entry, const TensorIndex& tensors) {
        const std::string_view name = entry.first;
        Node* node = &nodes_.front();
        for (size_t start = 0, dot = name.find('.'); dot != std::string_view::npos;
             dot = name.find('.', start)) {
            const std::string_view part = name.substr(start, dot - start);
            // "weight.absmax" belongs with "weight".
            if (part == "weight" && tensors.contains(name.substr(0, dot))) break;
            node = &childOf(*node, part);
            start = dot + 1;
        }
        node->tensors.push_back(&entry);
    }

    using Place = std::tuple<const InputFile*, int64_t, int64_t>;

    static Place placeOf(const TensorLocation& tensor) {
        return {tensor.file.get(), tensor.offset, tensor.bytes};
    }

    void findSharedPlaces(const TensorIndex& tensors) {
        std::vector<Place> places;
        for (const auto& [name, tensor] : tensors) {
            if (tensor.bytes > 0) places.push_back(placeOf(tensor));
        }
        std::ranges::sort(places);
        for (size_t index = 1; index < places.size(); ++index) {
            if (places[index] == places[index - 1]) firstAt_[places[index]];
        }
    }

    static void markLists(Node& node) {
        node.isList = !node.children.empty() && std::ranges::all_of(node.children, [](const auto& child) {
            return isListIndex(child.first);
        });
        node.holdsList = node.isList;
        for (const auto& [name, child] : node.children) {
            markLists(*child);
            node.holdsList = node.holdsList || child->holdsList;
        }
    }

    /// Files sort their names or shuffle them, so the order of calls has to be guessed.
    static int stageOf(std::string_view name, const Node& node, bool isInBlock) {
        if (isInBlock) return mentions(name, {"attn", "attention"}) ? 0 : mentions(name, {"output"}) ? 2 : 1;
        if (isNamedLikeHead(name)) return 6;
        if (isNamedLikeTable(name) || mentions(name, {"embed", "conv_in", "stem", "cls_token"})) return 0;
        if (mentions(name, {"encoder", "vision", "visual", "audio", "down_", "projector"})) return 1;
        if (mentions(name, {"decoder", "up_", "vae"})) return 4;
        return node.holdsList ? 2 : mentions(name, {"mid"}) ? 3 : 5;
    }

    void emit(Node& node, const std::string& path, bool isInBlock) {
        const bool passesOn =
            node.isList || (!isInBlock && (node.holdsList || (path.empty() && !node.children.empty())));
        // A container's own tensors stand alone, as in a device map, so that it can be split.
        if (passesOn) {
            for (const auto* tensor : std::exchange(node.tensors, {}))
                childOf(node, lastSegment(tensor->first)).tensors.push_back(tensor);
        }
        OutlineModule& module = modules_.emplace_back();
        module.path = path;
        module.className = node.isList ? "ModuleList" : "Module";
        if (passesOn) module.role = node.isList ? ModuleRole::List : ModuleRole::Pipeline;
        // The matrix comes first.
        std::ranges::sort(node.tensors, {}, [](const auto* tensor) {
            return std::pair(!tensor->first.ends_with("weight"), std::string_view(tensor->first));
        });
        for (const auto* tensor : node.tensors)
            module.tensors.push_back(describe(tensor->first, tensor->second));

        std::vector<std::tuple<int, size_t, std::string_view, Node*>> order;
        order.reserve(node.children.size());
        for (const auto& [name, child] : node.children)
            order.emplace_back(node.isList ? 0 : stageOf(name, *child, isInBlock),
                               isListIndex(name) ? name.size() : 0, name, child);
        std::ranges::sort(order);
        for (const auto& [stage, digits, name, child] : order)
            emit(*child, joinPath(path, name), isInBlock || node.isList);
    }

    OutlineTensor describe(const std::string& name, const TensorLocation& tensor) {
        std::string_view storage = name;
        if (const auto shared = firstAt_.find(placeOf(tensor)); shared != firstAt_.end())
            shared->second = storage = shared->second.value_or(name);
        return {name, tensor.shape, std::string(tensor.dtype.name), tensor.bytes, std::string(storage),
                true, tensor.bytes};
    }

    /// Freeing a large tree node by node takes a quarter as long as making it.
    std::pmr::monotonic_buffer_resource arena_;
    std::pmr::deque<Node> nodes_{&arena_};
    const InputFile& file_;
    std::vector<OutlineModule> modules_;
    /// For places that hold several tensors.
    std::map<Place, std::optional<std::string_view>> firstAt_;
};

}  // namespace

std::vector<OutlineModule> modulesFromNames(const TensorIndex& tensors) {
    return NameTree(tensors).modules();
}

bool isNamedLikeTable(std::string_view name) {
    return isOneOf(name, {"wte", "wpe", "shared", "embed_in", "token_embd", "position_embd",
                          "per_layer_token_embd"}) ||
           name.starts_with("embed_tokens") || name == "embed_positions" || name.ends_with("embeddings") ||
           isOneOf(name, {"embedding", "token_embedding", "position_embedding"});
}

bool isNamedLikeHead(std::string_view name) {
    return isOneOf(
        name, {"lm_head", "embed_out", "output", "proj_out", "head", "classifier", "score", "cls", "fc"});
}

bool isNamedLikeAttention(std::string_view name) {
    return isOneOf(name,
                   {"self_attn", "attn", "attention", "self_attention", "linear_attn", "mixer", "mamba"});
}

bool isNamedLikeExperts(std::string_view name) {
    return name == "experts" || name == "routed_experts" || name.ends_with("_exps");
}

bool isNamedLikeEncoder(std::string_view name) {
    return mentions(name, {"encoder"});
}

bool isNamedLikeSideModel(std::string_view name) {
    return name.starts_with("mtp") || mentions(name, {"vision", "visual", "audio", "projector"});
}

}  // namespace layerlane
