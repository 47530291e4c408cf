#include "core/graph/graph_weights.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/checkpoint/formats/file_views.h"

namespace layerlane {
namespace {

std::vector<bool> valuesInUse(const Graph& graph) {
    std::vector<bool> used(graph.values.size());
    for (const GraphNode& node : graph.nodes) {
        for (const ValueId id : node.reads()) used[id] = true;
    }
    for (const NamedValue& output : graph.outputs) used[output.value] = true;
    return used;
}

std::optional<TensorLocation> joinStored(const GraphWeight& weight, const TensorIndex& checkpoint,
                                         const JsonView& names) {
    std::vector<TensorLocation> parts;
    for (const JsonView& name : names.elements()) {
        const auto found = checkpoint.find(name.text());
        if (found == checkpoint.end()) return std::nullopt;
        parts.push_back(found->second);
    }
    if (parts.size() < 2) return parts.empty() ? std::nullopt : std::optional(parts.front());
    for (TensorLocation& part : parts) part.shape = {part.bytes};
    TensorLocation joined = viewJoined(std::move(parts));
    if (tensorBytes(joined.dtype, weight.shape) == joined.bytes) joined.shape = weight.shape;
    return joined;
}

std::optional<TensorLocation> findByName(const std::string& name, const TensorIndex& checkpoint,
                                         const std::string& prefix) {
    for (const std::string& candidate : {name, name.substr(name.find('.') + 1), joinPath(prefix, name)}) {
        if (const auto found = checkpoint.find(candidate); found != checkpoint.end()) return found->second;
    }
    return std::nullopt;
}

/// The first part that most of a checkpoint's names have, as where the graph is of a model without its head.
std::string usualPrefix(const TensorIndex& checkpoint) {
    if (checkpoint.empty()) return "";
    const std::string& middle = std::next(checkpoint.begin(), std::ssize(checkpoint) / 2)->first;
    return middle.substr(0, middle.find('.'));
}

auto placeOf(const GraphWeight& weight, const TensorLocation& location) {
    return std::tuple(location.file.get(), location.offset, location.dtype.name, weight.bytes, weight.shape);
}

class WeightSettler {
public:
    explicit WeightSettler(Graph& graph) : graph_(graph), weights_(graph.weights), used_(valuesInUse(graph)) {
        for (size_t index = 0; index < weights_.size(); ++index) {
            const GraphWeight& weight = weights_[index];
            if (weight.kind == GraphWeight::Kind::Constant) continue;
            indexOfValue_[weight.value] = index;
            if (!used_[weight.value]) unusedOf_[std::string(parentPath(weight.name))].push_back(index);
        }
    }

    void settle() {
        for (GraphNode& node : graph_.nodes) {
            if (node.stack && !graph_.stacks[*node.stack].empty())
                useOwnNames(node, graph_.stacks[*node.stack].back().path);
        }
        tieByPlace();
        const bool hasValues = std::ranges::any_of(weights_, [](const GraphWeight& weight) {
            return weight.location && weight.kind == GraphWeight::Kind::Parameter;
        });
        used_ = valuesInUse(graph_);
        std::erase_if(weights_, [&](const GraphWeight& weight) {
            return !used_[weight.value] &&
                   (weight.kind != GraphWeight::Kind::Parameter || (hasValues && !weight.location));
        });
    }

private:
    size_t groupOf(size_t index) const {
        while (weights_[index].group != index) index = weights_[index].group;
        return index;
    }

    void tie(size_t first, size_t second) {
        GraphWeight& leader = weights_[groupOf(first)];
        GraphWeight& follower = weights_[groupOf(second)];
        if (!leader.location) leader.location = follower.location;
        follower.group = leader.group;
    }

    bool areAlike(const GraphWeight& first, const GraphWeight& second) const {
        return first.shape == second.shape &&
               graph_.values[first.value].dtype == graph_.values[second.value].dtype;
    }

    /// Without values to tell by, a module's unused weight is taken to be the like one that it reads instead.
    bool mayBeOne(const GraphWeight& first, const GraphWeight& second) const {
        return areAlike(first, second) &&
               (!first.location || !second.location ||
                placeOf(first, *first.location) == placeOf(second, *second.location));
    }

    void useOwnNames(GraphNode& node, const std::string& module) {
        const auto unused = unusedOf_.find(module);
        if (unused == unusedOf_.end()) return;
        for (const ValueId id : node.reads()) {
            const auto read = indexOfValue_.find(id);
            if (read == indexOfValue_.end()) continue;
            const GraphWeight& foreign = weights_[read->second];
            if (parentPath(foreign.name) == module) continue;
            const auto own = std::ranges::find_if(unused->second, [&](size_t index) {
                return lastSegment(weights_[index].name) == lastSegment(foreign.name) &&
                       mayBeOne(weights_[index], foreign);
            });
            if (own == unused->second.end()) continue;
            node.replaceRead(id, weights_[*own].value);
            tie(read->second, *own);
        }
    }

    void tieByPlace() {
        std::map<decltype(placeOf(GraphWeight(), TensorLocation())), size_t> firstAt;
        for (size_t index = 0; index < weights_.size(); ++index) {
            const GraphWeight& weight = weights_[index];
            if (!weight.location || weight.bytes == 0 || weight.kind == GraphWeight::Kind::Constant) continue;
            const size_t first = firstAt.try_emplace(placeOf(weight, *weight.location), index).first->second;
            if (areAlike(weights_[first], weight)) tie(first, index);
        }
        for (size_t index = 0; index < weights_.size(); ++index) {
            weights_[index].group = groupOf(index);
            weights_[index].location = weights_[weights_[index].group].location;
        }
    }

    Graph& graph_;
    std::vector<GraphWeight>& weights_;
    std::vector<bool> used_;
    std::unordered_map<ValueId, size_t> indexOfValue_;
    std::unordered_map<std::string, std::vector<size_t>> unusedOf_;
};

}  // namespace

bool needsCheckpoint(const Graph& graph) {
    const std::vector<bool> used = valuesInUse(graph);
    return std::ranges::any_of(graph.weights, [&](const GraphWeight& weight) {
        return used[weight.value] && !weight.location && weight.kind != GraphWeight::Kind::Constant;
    });
}

void bindCheckpoint(Graph& graph, const TensorIndex& checkpoint, const JsonView& storedNames) {
    std::unordered_map<std::string, JsonView> listed;
    for (const JsonView& entry : storedNames.members()) listed.emplace(entry.key(), entry);
    const std::string prefix = usualPrefix(checkpoint);
    for (GraphWeight& weight : graph.weights) {
        if (weight.location || weight.kind == GraphWeight::Kind::Constant) continue;
        const auto names = listed.find(weight.name);
        weight.location = names != listed.end() ? joinStored(weight, checkpoint, names->second)
                                                : findByName(weight.name, checkpoint, prefix);
        if (!weight.location) continue;
        const TensorLocation& stored = *weight.location;
        const DType& wanted = graph.values[weight.value].dtype;
        if (stored.shape == weight.shape &&
            (stored.dtype == wanted || (stored.dtype.isWideFloat() && wanted.isWideFloat())))
            continue;
        throw InputError(concat(utf8(stored.file->path()), " holds ", inQuotes(weight.name), " as ",
                                stored.dtype.name, " ", formatShape(stored.shape), ", but the graph in ",
                                graph.source, " takes ", wanted.name, " ", formatShape(weight.shape),
                                ". Export the model that these weights belong to."));
    }
}

void settleWeights(Graph& graph) {
    WeightSettler(graph).settle();
}

const GraphWeight* firstMissingWeight(const Graph& graph) {
    const auto missing =
        std::ranges::find_if(graph.weights, [](const GraphWeight& weight) { return !weight.location; });
    return missing != graph.weights.end() ? &*missing : nullptr;
}

}  // namespace layerlane
