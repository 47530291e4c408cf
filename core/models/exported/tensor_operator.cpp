#include <ATen/ATen.h>
#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <array>

#include "core/base/module_path.h"
#include "core/base/strings.h"
#include "core/graph/operator_traits.h"
#include "core/kernels/fused_attention.h"
#include "core/models/exported/operator.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

using c10::TypeKind;

/// Makes operands into what a schema's types call for.
class ArgumentMaker {
public:
    using Lookup = c10::function_ref<c10::IValue(ValueId)>;

    ArgumentMaker(const c10::Argument& parameter, Lookup valueOf, c10::Device device)
        : parameter_(parameter), valueOf_(valueOf), device_(device) {}

    c10::IValue make(const Operand& operand) const { return make(operand, *parameter_.real_type()); }

private:
    [[noreturn]] void refuse() const {
        throw UnsupportedOperator(concat("is given something else as ", inQuotes(parameter_.name()),
                                         " than the ", parameter_.type()->str(), " that it takes"));
    }

    c10::IValue make(const Operand& operand, const c10::Type& type) const {
        switch (type.kind()) {
        case TypeKind::OptionalType:
            return operand.kind == Operand::Kind::None ? c10::IValue()
                                                       : make(operand, *type.containedType(0));
        case TypeKind::ListType:
            return makeList(operand, type.containedType(0));
        case TypeKind::TensorType: {
            c10::IValue value = numberOrTensor(operand);
            // Wrapped, a number takes the other operand's type, as it does in Python.
            return value.isTensor() ? std::move(value) : at::native::wrapped_scalar_tensor(value.toScalar());
        }
        case TypeKind::NumberType:
            return number(operand);
        case TypeKind::IntType:
        case TypeKind::SymIntType:
            if (const at::Scalar whole = number(operand); whole.isIntegral(true)) return whole.toLong();
            refuse();
        case TypeKind::FloatType:
        case TypeKind::SymFloatType:
            return number(operand).toDouble();
        case TypeKind::BoolType:
        case TypeKind::SymBoolType:
            return number(operand).toBool();
        default:
            return makeOption(operand, type.kind());
        }
    }

    c10::IValue makeOption(const Operand& operand, TypeKind wanted) const {
        constexpr std::array formats{at::MemoryFormat::Contiguous, at::MemoryFormat::ChannelsLast,
                                     at::MemoryFormat::ChannelsLast3d, at::MemoryFormat::Preserve};
        using Kind = Operand::Kind;
        if (wanted == TypeKind::StringType && operand.kind == Kind::Text) return operand.text;
        if (wanted == TypeKind::DeviceObjType && operand.kind == Kind::Device) return device_;
        if (wanted == TypeKind::LayoutType && operand.kind == Kind::Layout) return at::kStrided;
        if (wanted == TypeKind::MemoryFormatType && operand.kind == Kind::MemoryFormat)
            return formats.at(operand.integer - 1);
        if (wanted == TypeKind::ScalarTypeType && operand.kind == Kind::Type)
            return toScalarType(DType::named(operand.text).value_or(DType()));
        refuse();
    }

    c10::IValue makeList(const Operand& operand, const c10::TypePtr& itemType) const {
        const c10::impl::GenericList list(
            itemType->kind() == TypeKind::SymIntType ? c10::TypePtr(c10::IntType::get()) : itemType);
        if (operand.kind == Operand::Kind::List) {
            list.reserve(operand.items.size());
            for (const Operand& item : operand.items) list.push_back(make(item, *itemType));
        } else if (const auto length = parameter_.N()) {
            // One stride, say, for all dimensions.
            list.resize(*length, make(operand, *itemType));
        } else {
            refuse();
        }
        return list;
    }

    c10::IValue numberOrTensor(const Operand& operand) const {
        if (operand.kind == Operand::Kind::Complex)
            return c10::complex<double>(operand.real, operand.imaginary);
        const auto id = operand.value();
        c10::IValue value = id ? valueOf_(*id) : literalNumber(operand);
        if (value.isNone()) refuse();
        return value;
    }

    at::Scalar number(const Operand& operand) const {
        const c10::IValue value = numberOrTensor(operand);
        if (value.isTensor()) refuse();
        return value.toScalar();
    }

    const c10::Argument& parameter_;
    Lookup valueOf_;
    c10::Device device_;
};

c10::OperatorHandle findOperator(const GraphNode& node) {
    if (!isTensorArithmetic(node.operatorName()))
        throw UnsupportedOperator("does more than compute with tensors, which a graph may not");
    const std::string overload(lastSegment(node.target));
    const auto handle = c10::Dispatcher::singleton().findSchema(
        {concat("aten::", node.operatorName()), overload == "default" ? "" : overload});
    if (!handle) throw UnsupportedOperator("is not in this version of LibTorch");
    const std::vector<c10::Argument>& parameters = handle->schema().arguments();
    for (size_t position = writesInPlace(node) ? 1 : 0; position < parameters.size(); ++position) {
        const c10::AliasInfo* alias = parameters[position].alias_info();
        if (alias != nullptr && alias->isWrite())
            throw UnsupportedOperator(
                concat("writes to its argument ", inQuotes(parameters[position].name())));
    }
    return *handle;
}

/// Replaces the arguments of scaled_dot_product_attention by its result, if attendFused() takes them.
bool attendWithoutScores(torch::jit::Stack& stack) {
    const AttentionCall call{stack[0].toTensor(), stack[1].toTensor(),
                             stack[2].toTensor(), stack[3].toOptional<at::Tensor>().value_or(at::Tensor()),
                             stack[5].toBool(),   stack[6].toOptional<double>()};
    const auto suits = [&](const at::Tensor& tensor) {
        return tensor.dim() == 4 && tensor.numel() > 0 && tensor.size(0) == call.queries.size(0) &&
               tensor.scalar_type() == call.queries.scalar_type();
    };
    const bool hasDropout = stack[4].toDouble() > 0;
    if (hasDropout || !suits(call.queries) || !suits(call.keys) || !suits(call.values) ||
        call.values.size(1) != call.keys.size(1) || call.queries.size(1) % call.keys.size(1) != 0)
        return false;
    stack = {attendFused(call)};
    return true;
}

class TensorOperator {
public:
    TensorOperator(const GraphNode& node, const Graph& graph)
        : node_(&node),
          handle_(findOperator(node)),
          attends_(isOperator(node, {"scaled_dot_product_attention"})) {
        const c10::FunctionSchema& schema = handle_.schema();
        for (const auto& [name, operand] : node.inputs) {
            if (!schema.argumentIndexWithName(name))
                throw UnsupportedOperator(concat("has no argument called ", inQuotes(name)));
        }
        for (const c10::Argument& parameter : schema.arguments()) bind(parameter, graph);
        if (!node.results().empty() && node.outputs.size() != schema.returns().size())
            throw UnsupportedOperator("gives another number of results than the graph says");
    }

    void operator()(GraphValues& values, c10::Device device) const {
        torch::jit::Stack stack = constants_;
        const auto valueOf = [&](ValueId id) { return values[id]; };
        for (const auto& [position, operand] : variables_)
            stack[position] =
                ArgumentMaker(handle_.schema().arguments()[position], valueOf, device).make(*operand);
        if (!attends_ || device.is_cpu() || !attendWithoutScores(stack)) handle_.callBoxed(stack);
        for (size_t index = 0; index < std::min(stack.size(), node_->outputs.size()); ++index)
            store(node_->outputs[index], std::move(stack[index]), values);
    }

private:
    const Operand* operandFor(const c10::Argument& parameter) const {
        // The device that it was exported on means nothing here, and nor does the default one.
        static const Operand ownDevice{Operand::Kind::Device};
        if (parameter.name() == "device") return &ownDevice;
        const auto given =
            std::ranges::find(node_->inputs, parameter.name(), [](const auto& input) { return input.first; });
        return given != node_->inputs.end() ? &given->second : nullptr;
    }

    void bind(const c10::Argument& parameter, const Graph& graph) {
        const Operand* operand = operandFor(parameter);
        if (operand == nullptr) {
            const std::optional<c10::IValue>& usual = parameter.default_value();
            if (!usual)
                throw UnsupportedOperator(concat("is not given its argument ", inQuotes(parameter.name())));
            constants_.push_back(*usual);
            return;
        }
        // Stand-ins for the values show now whether their kinds suit.
        bool varies = operand->kind == Operand::Kind::Device;
        const auto standIn = [&](ValueId id) {
            varies = true;
            return graph.values[id].isTensor ? c10::IValue(at::Tensor()) : c10::IValue(int64_t{0});
        };
        c10::IValue argument = ArgumentMaker(parameter, standIn, c10::kCPU).make(*operand);
        if (varies) variables_.emplace_back(constants_.size(), operand);
        constants_.push_back(varies ? c10::IValue() : std::move(argument));
    }

    static void store(const Operand& output, c10::IValue result, GraphValues& values) {
        if (const auto id = output.value()) {
            values[*id] = std::move(result);
        } else if (output.kind == Operand::Kind::List) {
            const c10::ArrayRef<c10::IValue> items = result.toListRef();
            TORCH_CHECK_VALUE(items.size() == output.items.size(), "it gives ", items.size(),
                              " tensors, where it gave ", output.items.size(), " when it was exported");
            for (size_t index = 0; index < items.size(); ++index)
                store(output.items[index], items[index], values);
        }
    }

    const GraphNode* node_;
    c10::OperatorHandle handle_;
    bool attends_;
    /// One for each argument; None where it varies.
    torch::jit::Stack constants_;
    std::vector<std::pair<size_t, const Operand*>> variables_;
};

}  // namespace

Operator resolveTensorOperator(const GraphNode& node, const Graph& graph) {
    return TensorOperator(node, graph);
}

}  // namespace layerlane
