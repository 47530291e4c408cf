// The operators of the simulated GPUs: memory, copies and views here; the rest are the CPU's, run in place.

#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <cstring>
#include <optional>

#include "core/device/host_allocator.h"
#include "core/device/simulated/backend.h"

namespace layerlane::simulated {
namespace {

c10::DispatchKey deviceKey() {
    return c10::computeDispatchKey(std::nullopt, at::kStrided, deviceType);
}

bool isSimulated(const at::Tensor& tensor) {
    return tensor.defined() && tensor.device().type() == deviceType;
}

void waitForStream(StreamId stream) {
    const Runtime::Handle runtime;
    runtime->synchronize(*runtime->record(stream));
}

at::Tensor empty(c10::IntArrayRef size, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                 std::optional<bool> /*pin*/, std::optional<at::MemoryFormat> format) {
    const c10::OptionalDeviceGuard guard(device);
    return at::detail::empty_generic(size, c10::GetAllocator(deviceType), c10::DispatchKeySet(deviceKey()),
                                     c10::dtype_or_default(dtype), format);
}

at::Tensor emptyStrided(c10::IntArrayRef size, c10::IntArrayRef stride, std::optional<at::ScalarType> dtype,
                        std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                        std::optional<bool> /*pin*/) {
    const c10::OptionalDeviceGuard guard(device);
    return at::detail::empty_strided_generic(size, stride, c10::GetAllocator(deviceType),
                                             c10::DispatchKeySet(deviceKey()), c10::dtype_or_default(dtype));
}

const at::Tensor& resize(const at::Tensor& self, c10::IntArrayRef size,
                         std::optional<at::MemoryFormat> format) {
    const c10::Storage& storage = self.storage();
    const size_t needed =
        at::detail::computeStorageNbytesContiguous(size, self.itemsize(), self.storage_offset());
    if (needed > storage.nbytes()) {
        const c10::DeviceGuard guard(self.device());
        c10::DataPtr larger = storage.allocator()->allocate(needed);
        const std::array old{Access{allocationOf(self).get(), false}};
        Runtime::Handle()->launch(currentStreamId(self.device().index()), old);
        std::memcpy(larger.get(), storage.data(), storage.nbytes());
        storage.set_data_ptr_noswap(std::move(larger));
        storage.set_nbytes(needed);
    }
    if (self.sizes() != size) self.unsafeGetTensorImpl()->set_sizes_contiguous(size);
    if (format) self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
    return self;  // NOLINT(bugprone-return-const-ref-from-parameter): the operator's signature
}

/// Follows CUDA: only copies to or from pinned memory are truly asynchronous, and a copy between two devices
/// orders itself with the current streams of both.
at::Tensor copyFrom(const at::Tensor& from, const at::Tensor& to, bool nonBlocking) {
    const Runtime::Handle runtime;
    const HostUseScope temporaries(HostUse::Uncounted);
    std::vector<Access> accesses;
    if (isSimulated(from)) accesses.push_back({allocationOf(from).get(), false});
    if (isSimulated(to)) accesses.push_back({allocationOf(to).get(), true});
    const StreamId stream = currentStreamId((isSimulated(from) ? from : to).device().index());
    const auto copy = [source = hostView(from), target = hostView(to)] {
        const c10::InferenceMode anyTensorMayChange;
        target.copy_(source);
    };

    ++runtime->launches;
    if (accesses.size() == 2) {
        const StreamId other = currentStreamId(to.device().index());
        runtime->wait(stream, runtime->record(other));
        runtime->launch(stream, accesses);
        if (stream == other || from.nbytes() < runtime->faults.smallestLostPeerCopy) copy();
        runtime->wait(other, runtime->record(stream));
    } else if (nonBlocking && runtime->isPinned((isSimulated(from) ? to : from).const_data_ptr())) {
        runtime->defer(stream, accesses, copy);
    } else {
        runtime->launch(stream, accesses);
        copy();
        if (!nonBlocking || isSimulated(from)) waitForStream(stream);
    }
    return to;
}

at::Tensor copyFromAndResize(const at::Tensor& from, const at::Tensor& to) {
    return copyFrom(from, to.resize_(from.sizes()), false);
}

void recordStream(at::Tensor& self, at::Stream stream) {
    c10::impl::VirtualGuardImpl(deviceType).recordDataPtrOnStream(self.storage().data_ptr(), stream);
}

/// Puts what the CPU has computed where a kernel would have written it.
at::Tensor placeResult(const at::Tensor& result, c10::Device device) {
    at::Tensor placed = at::empty_like(result, result.options().device(device));
    const std::array access{Access{allocationOf(placed).get(), true}};
    Runtime::Handle()->launch(currentStreamId(device.index()), access);
    hostView(placed).copy_(result);
    return placed;
}

/// One call of a CPU operator on simulated tensors.
class HostCall {
public:
    HostCall(const c10::OperatorHandle& op, torch::jit::Stack& stack) : op_(op), stack_(stack) {}

    void run() {
        const Runtime::Handle runtime;
        const HostUseScope temporaries(HostUse::Uncounted);
        const c10::FunctionSchema& schema = op_.schema();
        const size_t first = stack_.size() - schema.arguments().size();
        for (size_t i = 0; i < schema.arguments().size(); ++i) {
            const c10::AliasInfo* alias = schema.arguments()[i].alias_info();
            TORCH_CHECK(alias == nullptr || alias->isWrite(), schema.name(),
                        " is not supported on a simulated GPU.");
            stack_[first + i] = toHost(stack_[first + i], alias != nullptr);
        }
        TORCH_CHECK(!strayDevice_, "Expected all tensors to be on the same device, but ", schema.name(),
                    " found ", device_, " and ", strayDevice_.value_or(device_));

        const StreamId stream = currentStreamId(device_.index());
        runtime->launch(stream, accesses_);
        ++runtime->launches;
        callOnHost();
        for (const auto& [original, view] : written_) {
            if (view.const_data_ptr() != original.const_data_ptr() || view.sizes() != original.sizes()) {
                hostView(original.resize_(view.sizes())).copy_(view);
            }
        }
        for (size_t i = first; i < stack_.size(); ++i) {
            if (!stack_[i].isTensor() && !stack_[i].isTensorList()) waitForStream(stream);
            stack_[i] = toDevice(stack_[i]);
        }
    }

private:
    /// A card checks indices in its kernels, and so only by a device assert.
    void callOnHost() {
        try {
            op_.callBoxed(stack_);
        } catch (const c10::Error& error) {
            const std::string& message = error.msg();
            const bool isOfRange = message.find("out of range") != std::string::npos ||
                                   message.find("out of bounds") != std::string::npos;
            if (isOfRange && message.find("index") != std::string::npos)
                Runtime::Handle()->fatalError = "device-side assert triggered";
            throw;
        }
    }

    void use(c10::Device device) {
        if (!device_.has_index() && device.type() == deviceType) device_ = device;
        if (device != device_) strayDevice_ = device;
    }

    /// As on CUDA, scalars and indices may stay on the CPU.
    at::Tensor toHost(const at::Tensor& tensor, bool writes, bool isIndex) {
        if (!tensor.defined() || (tensor.is_cpu() && !writes && (isIndex || tensor.dim() == 0)))
            return tensor;
        use(tensor.device());
        if (!isSimulated(tensor)) return tensor;
        accesses_.push_back({allocationOf(tensor).get(), writes});
        at::Tensor view = hostView(tensor);
        if (writes) written_.emplace_back(tensor, view);
        return view;
    }

    c10::IValue toHost(const c10::IValue& value, bool writes) {
        if (value.isTensor()) return toHost(value.toTensor(), writes, false);
        if (value.isDevice() && value.toDevice().type() == deviceType) {
            use(value.toDevice());
            return c10::Device(c10::DeviceType::CPU);
        }
        if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
        const c10::impl::GenericList list = value.toList().copy();
        for (size_t i = 0; i < list.size(); ++i) {
            const c10::IValue& element = list.get(i);
            if (element.isTensor()) list.set(i, toHost(element.toTensor(), writes, !value.isTensorList()));
        }
        return list;
    }

    c10::IValue toDevice(const c10::IValue& value) const {
        if (value.isTensorList()) {
            const c10::impl::GenericList list = value.toList().copy();
            for (size_t i = 0; i < list.size(); ++i) list.set(i, toDevice(list.get(i)));
            return list;
        }
        if (!value.isTensor() || !value.toTensor().defined()) return value;
        const at::Tensor& result = value.toTensor();
        for (const auto& [original, view] : written_) {
            if (result.is_same(view)) return original;
        }
        return placeResult(result, device_);
    }

    const c10::OperatorHandle& op_;
    torch::jit::Stack& stack_;
    c10::Device device_{deviceType};
    std::optional<c10::Device> strayDevice_;
    std::vector<Access> accesses_;
    std::vector<std::pair<at::Tensor, at::Tensor>> written_;
};

void runOnHost(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
    HostCall(op, *stack).run();
}

/// Of CUDA's fused kernels, the one that takes grouped heads takes neither a mask nor float32. LibTorch then
/// writes out the scores, in float32, and their softmax.
void attendOnHost(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
    const c10::ArrayRef<c10::IValue> arguments = torch::jit::last(*stack, op.schema().arguments().size());
    const at::Tensor& queries = arguments[0].toTensor();
    const at::Tensor& keys = arguments[1].toTensor();
    at::Tensor scores;
    if (queries.dim() == 4 && keys.dim() == 4 && keys.size(1) < queries.size(1) &&
        (arguments[3].isTensor() || queries.scalar_type() == at::kFloat)) {
        scores = at::empty({2, queries.size(0), queries.size(1), queries.size(2), keys.size(2)},
                           queries.options().dtype(at::kFloat));
    }
    runOnHost(op, stack);
}

}  // namespace

at::Tensor hostView(const at::Tensor& tensor) {
    if (!isSimulated(tensor)) return tensor;
    if (tensor.numel() == 0) return at::empty(tensor.sizes(), tensor.scalar_type());
    return at::from_blob(
        tensor.data_ptr(), tensor.sizes(), tensor.strides(),
        [memory = allocationOf(tensor)->memory](void*) {}, tensor.scalar_type());
}

at::Tensor runAsOwnKernel(const KernelOperands& operands, const std::function<at::Tensor()>& compute) {
    const Runtime::Handle runtime;
    const HostUseScope temporaries(HostUse::Uncounted);
    const c10::Device device = operands.all().front()->device();
    // An operand that only this call holds stays on the GPU until the result is there.
    std::vector<at::Tensor> held;
    std::vector<Access> accesses;
    for (at::Tensor* operand : operands.all()) {
        accesses.push_back({allocationOf(*operand).get(), std::ranges::count(operands.changed, operand) > 0});
        *operand = hostView(held.emplace_back(*operand));
    }
    runtime->launch(currentStreamId(device.index()), accesses);
    runtime->launches += operands.launches;
    const at::Tensor result = compute();
    return result.defined() ? placeResult(result, device) : result;
}

void registerKernels() {
    // Never destroyed: that would unregister them while tensors may still exist.
    static auto* const aten =
        new torch::Library(torch::Library::IMPL, "aten", deviceKey(), __FILE__, __LINE__);
    aten->impl("empty.memory_format", &empty);
    aten->impl("empty_strided", &emptyStrided);
    aten->impl("resize_", &resize);
    aten->impl("_copy_from", &copyFrom);
    aten->impl("_copy_from_and_resize", &copyFromAndResize);
    aten->impl("record_stream", &recordStream);
    aten->impl("view", &at::native::view);
    aten->impl("as_strided", &at::native::as_strided_tensorimpl);
    aten->impl("_reshape_alias", &at::native::_reshape_alias);
    aten->impl("unfold", &at::native::unfold);
    aten->impl("view_as_real", &at::native::view_as_real);
    aten->impl("view_as_complex", &at::native::view_as_complex);
    // These would otherwise be taken apart into steps that need more memory than a real card's fused kernels.
    aten->impl("scaled_dot_product_attention", torch::CppFunction::makeFromBoxedFunction<&attendOnHost>());
    for (const char* fused : {"native_layer_norm", "_fused_rms_norm", "convolution"}) {
        aten->impl(fused, torch::CppFunction::makeFromBoxedFunction<&runOnHost>());
    }
    // And these into steps that only a real card has.
    for (const char* recurrent : {"lstm.input", "lstm_cell", "gru.input", "gru_cell"})
        aten->impl(recurrent, torch::CppFunction::makeFromBoxedFunction<&runOnHost>());

    static auto* const rest = new torch::Library(torch::Library::IMPL, "_", deviceKey(), __FILE__, __LINE__);
    rest->fallback(torch::CppFunction::makeFromBoxedFunction<&runOnHost>());
}

}  // namespace layerlane::simulated
