#include "core/graph/input_sizes.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

[[noreturn]] void refuseShape(const Graph& graph, size_t input, const std::vector<int64_t>& shape,
                              const std::string& origin, const std::string& reason) {
    throw InputError(concat(origin, " has ", inQuotes(graph.inputs[input].name), " with shape ",
                            formatShape(shape), ", but the graph takes ",
                            describeInput(graph, graph.inputs[input]), reason,
                            ". Change the input, or export the model with that size dynamic."));
}

/// Export leaves 0 and 1 out of a symbol's range of its own accord. Whether 1 will do is for the guards.
int64_t leastOf(const GraphSymbol& symbol) {
    return symbol.least <= 2 ? 1 : symbol.least;
}

/// Empty if the size suits.
std::string bindAxis(const Graph& graph, const SizeExpression& size, int64_t given, size_t axis,
                     SymbolValues& known) {
    const std::string where = concat(", and dimension ", axis, " must be ");
    if (!solveSize(size, given, known)) {
        const bool isSettled =
            std::ranges::all_of(size.symbols(), [&](const auto& name) { return known.contains(name); });
        if (!isSettled) return where + "another size";
        return concat(where, size.evaluate([&](const std::string& name, int64_t) { return known.at(name); }));
    }
    for (const std::string& name : size.symbols()) {
        const GraphSymbol& symbol = graph.symbols.at(name);
        const auto sizeAt = [&](int64_t value) {
            return size.evaluate(
                [&](const std::string& each, int64_t) { return each == name ? value : known.at(each); });
        };
        if (known.at(name) < leastOf(symbol)) return concat(where, "at least ", sizeAt(leastOf(symbol)));
        if (known.at(name) > symbol.most) return concat(where, "at most ", sizeAt(symbol.most));
    }
    return "";
}

}  // namespace

bool solveSize(const SizeExpression& size, int64_t wanted, SymbolValues& known) {
    std::set<std::string> unknown = size.symbols();
    std::erase_if(unknown, [&](const std::string& name) { return known.contains(name); });
    if (unknown.size() > 1) return false;
    const auto sizeAt = [&](int64_t guess) {
        return size.evaluate([&](const std::string& name, int64_t) {
            return unknown.contains(name) ? guess : known.at(name);
        });
    };
    // An input's size grows with its symbol.
    int64_t least = 0;
    for (int64_t most = unknown.empty() ? 0 : SizeExpression::largest; least < most;) {
        const int64_t middle = least + (most - least) / 2;
        if (sizeAt(middle) < wanted) {
            least = middle + 1;
        } else {
            most = middle;
        }
    }
    if (sizeAt(least) != wanted) return false;
    if (!unknown.empty()) known[*unknown.begin()] = least;
    return true;
}

std::string batchSymbolOf(const Graph& graph) {
    for (const NamedValue& input : graph.inputs) {
        const std::vector<SizeExpression>& sizes = graph.values[input.value].sizes;
        if (!sizes.empty() && !sizes.front().symbolName().empty())
            return std::string(sizes.front().symbolName());
    }
    return "";
}

std::set<std::string> batchSymbolsOf(const Graph& graph) {
    const std::string first = batchSymbolOf(graph);
    std::set<std::string> names;
    for (const NamedValue& input : graph.inputs) {
        const std::vector<SizeExpression>& sizes = graph.values[input.value].sizes;
        const std::string name(sizes.empty() ? "" : sizes.front().symbolName());
        if (!name.empty() && graph.symbols.at(name).example == graph.symbols.at(first).example)
            names.insert(name);
    }
    return names;
}

int64_t leastBatchOf(const Graph& graph, const std::string& symbol) {
    SymbolValues oneRow;
    for (const std::string& name : batchSymbolsOf(graph)) oneRow[name] = 1;
    const bool takesOneRow = std::ranges::count(graph.checkedSmallSizes, oneRow) > 0;
    return std::max<int64_t>(leastOf(graph.symbols.at(symbol)), takesOneRow ? 1 : 2);
}

SymbolValues smallSizesIn(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes) {
    SymbolValues known;
    std::vector<std::pair<const SizeExpression*, int64_t>> derived;
    for (size_t index = 0; index < shapes.size(); ++index) {
        const size_t inputs = graph.inputs.size();
        const ValueId id = index < inputs ? graph.inputs[index].value : graph.cached.at(index - inputs);
        const std::vector<SizeExpression>& sizes = graph.values[id].sizes;
        for (size_t axis = 0; axis < std::min(sizes.size(), shapes[index].size()); ++axis) {
            if (!sizes[axis].symbolName().empty()) {
                known.emplace(sizes[axis].symbolName(), shapes[index][axis]);
            } else if (!sizes[axis].constant()) {
                derived.emplace_back(&sizes[axis], shapes[index][axis]);
            }
        }
    }
    for (const auto& [size, given] : derived) solveSize(*size, given, known);
    std::erase_if(known, [](const auto& symbol) { return symbol.second >= 2; });
    return known;
}

SymbolValues bindInputSizes(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes,
                            const std::string& origin) {
    SymbolValues known;
    // Plain symbols first, which the other sizes are made of.
    for (const bool plain : {true, false}) {
        for (size_t input = 0; input < graph.inputs.size(); ++input) {
            const std::vector<SizeExpression>& sizes = graph.values[graph.inputs[input].value].sizes;
            const std::vector<int64_t>& shape = shapes.at(input);
            if (shape.size() != sizes.size()) refuseShape(graph, input, shape, origin, "");
            for (size_t axis = 0; axis < sizes.size(); ++axis) {
                if (sizes[axis].symbolName().empty() == plain) continue;
                const std::string reason = bindAxis(graph, sizes[axis], shape[axis], axis, known);
                if (!reason.empty()) refuseShape(graph, input, shape, origin, reason);
            }
        }
    }
    return known;
}

std::vector<std::vector<int64_t>> exampleShapes(const Graph& graph, int64_t batch) {
    const std::set<std::string> batchSymbols = batchSymbolsOf(graph);
    const SizeExpression::Lookup valueOf = [&](const std::string& name, int64_t /*usual*/) {
        return batchSymbols.contains(name) ? std::max(batch, leastBatchOf(graph, name))
                                           : graph.symbols.at(name).example.value_or(1);
    };
    std::vector<std::vector<int64_t>> shapes;
    for (const NamedValue& input : graph.inputs) {
        std::vector<int64_t>& shape = shapes.emplace_back();
        for (const SizeExpression& size : graph.values[input.value].sizes)
            shape.push_back(size.evaluate(valueOf));
    }
    return shapes;
}

std::string describeInput(const Graph& graph, const NamedValue& input) {
    const GraphValue& value = graph.values[input.value];
    const std::set<std::string> batchSymbols = batchSymbolsOf(graph);
    std::vector<std::string> sizes;
    for (const SizeExpression& size : value.sizes) {
        const bool isBatch = batchSymbols.contains(std::string(size.symbolName()));
        sizes.push_back(isBatch ? "batch" : concat(size.constant() ? "" : "~", graph.exampleSize(size)));
    }
    return concat(input.name, ": ", value.dtype.name, " [", join(sizes, ", "), "]");
}

}  // namespace layerlane
