#include "core/engine/hosts/journey.h"

#include <algorithm>
#include <utility>

namespace layerlane {

Journey::Journey(Hosts& hosts, const std::vector<HostStage>& stages, std::vector<BlockCall> calls)
    : hosts_(hosts), stages_(stages), calls_(std::move(calls)) {
    for (BlockCall& call : calls_) {
        for (const HostObserver* observer : hosts_.observers()) observer->wish(call.wishes);
    }
    for (const HostStage& stage : stages_) awaited_ += stage.host.isHere() ? 0 : calls_.size();
}

Journey::~Journey() {
    if (awaited_ > 0) hosts_.abandon();
}

void Journey::passOn(size_t stage, size_t chunk, const at::Tensor& hidden) {
    send(stage + 1, chunk, hidden);
    for (HostObserver* observer : hosts_.observers()) observer->passedOn();
}

void Journey::send(size_t stage, size_t chunk, const at::Tensor& hidden) {
    BlockCall call = calls_.at(chunk);
    call.firstBlock = stages_.at(stage).firstBlock;
    call.endBlock = stages_[stage].endBlock;
    call.hidden = hidden;
    hosts_.post(stages_[stage].host, call.toMessage(), [this, stage, chunk](Hosts::Reply& reply) {
        reply.message.header.update({{"stage", stage}, {"chunk", chunk}});
        if (!stages_.at(stage + 1).host.isHere())
            send(stage + 1, chunk, std::exchange(reply.message.tensors.at(0), {}));
    });
}

std::vector<Journey::Arrival> Journey::arrivals(bool waits) {
    std::vector<Arrival> arrivals;
    for (const Hosts::Reply& reply : hosts_.takeReplies(waits)) {
        const Json& header = reply.message.header;
        const Arrival& arrival = arrivals.emplace_back(
            Arrival{header.at("stage"), header.at("chunk"), reply.message.tensors.at(0)});
        for (HostObserver* observer : hosts_.observers()) observer->heard(stages_[arrival.stage], reply);
        --awaited_;
    }
    return arrivals;
}

}  // namespace layerlane
