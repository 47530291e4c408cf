#include "core/link/gloo/gloo_link.h"

#include <ATen/ATen.h>

#include <condition_variable>
#include <cstring>
#include <deque>
#include <mutex>

#include "core/base/strings.h"
#include "core/base/tile_sizes.h"
#include "core/link/gloo/pairing.h"
#include "core/link/gloo/tunnel.h"

namespace layerlane {
namespace {

// Gloo sends nothing until the other side has asked for it. So each side always has asked for the next few
// envelopes, and a message that fits in one takes a single trip. The parts that do not fit follow their
// envelope, under a tag of their own.
constexpr int envelopeTag = 0;
constexpr int partTag = 1;
constexpr size_t envelopesAwaited = 4;
/// Beyond so many sends that are not known to have finished, the next waits for the oldest.
constexpr size_t mostSendsUnderWay = 16;

/// The start of an envelope. The text is the header with the tensors' types and shapes, as JSON.
struct Postmark {
    /// 0 in an envelope that only shows that its sender lives.
    int64_t textBytes = 0;
    /// How many of the parts follow in the envelope itself.
    int64_t enclosedParts = 0;
};

/// Its memory is outside the tensor allocator, which the fit and the profiler keep for the model.
at::Tensor bytesAsTensor(std::string bytes) {
    const auto owner = std::make_shared<std::string>(std::move(bytes));
    return at::from_blob(owner->data(), {std::ssize(*owner)}, [owner](void*) {}, at::kByte);
}

std::string_view bytesOfTensor(const at::Tensor& tensor) {
    return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

/// The text first, and then each tensor that has any bytes.
std::vector<at::Tensor> partsOf(const Message& message) {
    std::vector<at::Tensor> parts(1);
    Json forms = Json::array();
    for (const at::Tensor& tensor : message.tensors) {
        forms.push_back(tensor.defined() ? Json{{"type", static_cast<int>(tensor.scalar_type())},
                                                {"shape", tensor.sizes().vec()}}
                                         : Json());
        if (tensor.defined() && tensor.numel() > 0) parts.push_back(tensor.contiguous());
    }
    parts.front() = bytesAsTensor(concat("[", dumpJson(message.header), ",", dumpJson(forms), "]"));
    return parts;
}

at::Tensor emptyOfForm(const JsonView& form) {
    if (!form) return {};
    const int64_t type = form["type"].integer(0, static_cast<int64_t>(at::ScalarType::BFloat16));
    return at::empty(form["shape"].integers(), static_cast<at::ScalarType>(type));
}

class GlooLink final : public Link {
public:
    GlooLink(int rank, sockets::Descriptor input, sockets::Descriptor output,
             std::function<void(LinkLost&)> explain)
        : other_(1 - rank), explain_(std::move(explain)) {
        GlooPair pair(rank);
        tunnel_ = std::make_unique<Tunnel>(std::move(pair.socket), std::move(input), std::move(output));
        backend_ = std::move(pair.backend);
        guarded([&] {
            while (awaited_.size() < envelopesAwaited)
                await(bytesAsTensor(std::string(messageEnvelopeBytes, '\0')));
        });
        pulse_ = std::jthread([this](const std::stop_token& stop) { showSignsOfLife(stop); });
    }

    ~GlooLink() override { tunnel_->close(); }
    GlooLink(const GlooLink&) = delete;
    GlooLink& operator=(const GlooLink&) = delete;

    void send(const Message& message) override {
        std::vector<at::Tensor> parts = partsOf(message);
        Postmark mark{parts.front().numel()};
        std::string envelope(sizeof(mark), '\0');
        for (; !parts.empty() && envelope.size() + parts.front().nbytes() <= messageEnvelopeBytes;
             ++mark.enclosedParts) {
            envelope += bytesOfTensor(parts.front());
            parts.erase(parts.begin());
        }
        std::memcpy(envelope.data(), &mark, sizeof(mark));
        guarded([&] { post(std::move(envelope), parts); });
    }

    Message receive() override {
        std::optional<Message> message;
        while (!message) {
            guarded([&] {
                const Awaited next = std::move(awaited_.front());
                awaited_.pop_front();
                next.work->wait();
                message = open(bytesOfTensor(next.envelope));
                await(next.envelope);
            });
        }
        return std::move(*message);
    }

    void barrier() override {
        guarded([&] { backend_->barrier()->wait(); });
    }

    void close() override { tunnel_->close(); }

private:
    using Work = c10::intrusive_ptr<c10d::Work>;
    struct Awaited {
        at::Tensor envelope;
        Work work;
    };

    /// Whatever goes wrong leaves the two sides out of step, and so ends the link.
    void guarded(const std::function<void()>& work) const {
        try {
            work();
        } catch (const std::exception&) {
            LinkLost lost;
            lost.fellSilent = tunnel_->fellSilent();
            tunnel_->close();
            if (explain_) explain_(lost);
            throw LinkLost(lost);
        }
    }

    Work startSending(const at::Tensor& tensor, int tag) const {
        std::vector<at::Tensor> one{tensor};
        return backend_->send(one, other_, tag);
    }

    Work startReceiving(const at::Tensor& tensor, int tag) const {
        std::vector<at::Tensor> one{tensor};
        return backend_->recv(one, other_, tag);
    }

    void await(const at::Tensor& envelope) {
        awaited_.push_back({envelope, startReceiving(envelope, envelopeTag)});
    }

    /// A large message waits for all before it, so that no more than two are ever held.
    void post(std::string envelope, const std::vector<at::Tensor>& parts) {
        std::vector<Work> earlier;
        {
            const std::lock_guard lock(sending_);
            for (; underWay_.size() > (parts.empty() ? mostSendsUnderWay : 0); underWay_.pop_front())
                earlier.push_back(underWay_.front());
            underWay_.push_back(startSending(bytesAsTensor(std::move(envelope)), envelopeTag));
            for (const at::Tensor& part : parts) underWay_.push_back(startSending(part, partTag));
        }
        for (const Work& work : earlier) work->wait();
    }

    /// Nothing for a sign of life.
    std::optional<Message> open(std::string_view envelope) const {
        Postmark mark;
        std::memcpy(&mark, envelope.data(), sizeof(mark));
        envelope.remove_prefix(sizeof(mark));
        if (mark.textBytes <= 0) return std::nullopt;
        std::vector<Work> coming;
        const auto fill = [&](const at::Tensor& part) {
            if (mark.enclosedParts-- <= 0) return coming.push_back(startReceiving(part, partTag));
            if (part.nbytes() > envelope.size()) throw Error("A message is larger than its envelope.");
            std::memcpy(part.mutable_data_ptr(), envelope.data(), part.nbytes());
            envelope.remove_prefix(part.nbytes());
        };
        const at::Tensor text = bytesAsTensor(std::string(static_cast<size_t>(mark.textBytes), '\0'));
        fill(text);
        for (const Work& work : std::exchange(coming, {})) work->wait();
        Json contents = parseJson(bytesOfTensor(text), "A message");
        Message message{std::move(contents.at(0))};
        for (const JsonView& form : JsonView(contents.at(1), "A message").elements()) {
            const at::Tensor& tensor = message.tensors.emplace_back(emptyOfForm(form));
            if (tensor.defined() && tensor.numel() > 0) fill(tensor);
        }
        for (const Work& work : coming) work->wait();
        return message;
    }

    void showSignsOfLife(const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any never;
        std::unique_lock lock(mutex);
        try {
            while (
                !never.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); }))
                post(std::string(sizeof(Postmark), '\0'), {});
        } catch (const std::exception&) {
            tunnel_->close();
        }
    }

    int other_;
    std::function<void(LinkLost&)> explain_;
    /// Before the backend, which must find its socket open for as long as it lives.
    std::unique_ptr<Tunnel> tunnel_;
    c10::intrusive_ptr<c10d::Backend> backend_;
    std::deque<Awaited> awaited_;
    std::mutex sending_;
    std::deque<Work> underWay_;
    std::jthread pulse_;
};

}  // namespace

std::unique_ptr<Link> glooLink(int rank, sockets::Descriptor input, sockets::Descriptor output,
                               std::function<void(LinkLost&)> explain) {
    return std::make_unique<GlooLink>(rank, std::move(input), std::move(output), std::move(explain));
}

}  // namespace layerlane
