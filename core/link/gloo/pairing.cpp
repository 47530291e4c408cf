#include "core/link/gloo/pairing.h"

#include <future>

#include "core/base/error.h"

namespace layerlane {
namespace {

/// Of two members, the one with the higher address calls the other. Both are loopback addresses.
constexpr const char* glooAddress = "127.0.0.76";
constexpr const char* calledAddress = "127.0.0.1";
/// A caller starts with its number, which only an accepting Gloo would read.
constexpr size_t callersNumberBytes = 8;

/// The rendezvous. The other member's card is a copy of our own, with `called` in place of our address.
class MirrorStore final : public c10d::Store {
public:
    MirrorStore(std::vector<int> ownPorts, const sockets::Address& called)
        : ownPorts_(std::move(ownPorts)), called_(called) {}

    void set(const std::string& /*key*/, const std::vector<uint8_t>& value) override {
        std::string card(value.begin(), value.end());
        for (const int port : ownPorts_) {
            const size_t found = card.find(sockets::Address::resolve(glooAddress, port).bytes());
            if (found == std::string::npos) continue;
            card.replace(found, called_.bytes().size(), called_.bytes());
            card_.assign(card.begin(), card.end());
        }
    }
    std::vector<uint8_t> get(const std::string& /*key*/) override {
        if (card_.empty()) throw Error("This LibTorch's Gloo gives its address in a form that is not known.");
        return card_;
    }
    bool check(const std::vector<std::string>& /*keys*/) override { return true; }
    void wait(const std::vector<std::string>& /*keys*/) override {}
    void wait(const std::vector<std::string>& /*keys*/, const std::chrono::milliseconds& /*limit*/) override {
    }

    c10::intrusive_ptr<Store> clone() override { refuse(); }
    int64_t add(const std::string& /*key*/, int64_t /*value*/) override { refuse(); }
    bool deleteKey(const std::string& /*key*/) override { refuse(); }
    int64_t getNumKeys() override { refuse(); }

private:
    [[noreturn]] static void refuse() {
        throw Error("This LibTorch's Gloo meets in a way that is not known.");
    }

    std::vector<int> ownPorts_;
    sockets::Address called_;
    std::vector<uint8_t> card_;
};

}  // namespace

GlooPair::GlooPair(int rank) {
    // A link that waits for its next message is watched by its silence, and must not time out.
    const auto options = c10d::ProcessGroupGloo::Options::create(std::chrono::years(1));
    options->threads = 1;
    options->devices.push_back(c10d::ProcessGroupGloo::createDeviceForHostname(glooAddress));
    std::vector<int> ownPorts = sockets::sealListenersOn(glooAddress);

    const sockets::Descriptor listener = sockets::listenOn(sockets::Address::resolve(calledAddress, 0));
    const sockets::Address called = sockets::Address::ownOf(listener.number()).value_or(sockets::Address());
    std::future<sockets::Descriptor> call = std::async(std::launch::async, [&] {
        const auto isOwn = [](int caller, std::string_view) { return sockets::comesFromThisProcess(caller); };
        return sockets::acceptOnly(listener, callersNumberBytes, isOwn, std::chrono::seconds(10));
    });
    backend = c10::make_intrusive<c10d::ProcessGroupGloo>(
        c10::make_intrusive<MirrorStore>(std::move(ownPorts), called), rank, 2, options);
    socket = call.get();
}

}  // namespace layerlane
