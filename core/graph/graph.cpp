#include "core/graph/graph.h"

namespace layerlane {

void Operand::collectValues(std::vector<ValueId>& ids) const {
    if (const auto id = value()) ids.push_back(*id);
    for (const Operand& item : items) item.collectValues(ids);
}

void Operand::replace(ValueId old, ValueId fresh) {
    if (value() == old) *this = of(fresh);
    for (Operand& item : items) item.replace(old, fresh);
}

void GraphNode::replaceRead(ValueId old, ValueId fresh) {
    for (auto& [name, operand] : inputs) operand.replace(old, fresh);
}

std::string_view GraphNode::operatorName() const {
    constexpr std::string_view prefix = "aten.";
    if (!target.starts_with(prefix)) return {};
    const std::string_view rest = std::string_view(target).substr(prefix.size());
    return rest.substr(0, rest.find('.'));
}

std::optional<ValueId> GraphNode::input(size_t position) const {
    return position < inputs.size() ? inputs[position].second.value() : std::nullopt;
}

std::vector<ValueId> GraphNode::reads() const {
    std::vector<ValueId> ids;
    for (const auto& [name, operand] : inputs) operand.collectValues(ids);
    return ids;
}

std::vector<ValueId> GraphNode::results() const {
    std::vector<ValueId> ids;
    for (const Operand& operand : outputs) operand.collectValues(ids);
    return ids;
}

std::string Graph::moduleOf(const GraphNode& node) const {
    return !node.stack || stacks[*node.stack].empty() ? "" : stacks[*node.stack].back().path;
}

int64_t Graph::exampleSize(const SizeExpression& size) const {
    return size.evaluate([this](const std::string& name, int64_t /*usual*/) {
        const auto symbol = symbols.find(name);
        return symbol != symbols.end() ? symbol->second.example.value_or(1) : 1;
    });
}

}  // namespace layerlane
