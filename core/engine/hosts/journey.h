#pragma once

#include <vector>

#include "core/engine/hosts/hosts.h"
#include "core/engine/hosts/orders.h"

namespace layerlane {

/// The way of one feed's chunks through the stages on other computers. A chunk goes from one of those to the
/// next as soon as it has come back, whatever this computer is busy with.
class Journey {
public:
    /// `calls` has one for each chunk, complete but for the stage and the hidden state. `hosts` and `stages`
    /// must outlive this.
    Journey(Hosts& hosts, const std::vector<HostStage>& stages, std::vector<BlockCall> calls);
    /// Cancels whatever is still on its way.
    ~Journey();
    Journey(const Journey&) = delete;
    Journey& operator=(const Journey&) = delete;

    /// Sends what a stage on this computer has made of a chunk to the next stage.
    void passOn(size_t stage, size_t chunk, const at::Tensor& hidden);

    /// A chunk has been through a stage on another computer.
    struct Arrival {
        size_t stage = 0;
        size_t chunk = 0;
        /// Undefined if it has gone on to yet another.
        at::Tensor hidden;
    };
    bool isOver() const { return awaited_ == 0; }
    /// Those since the last call, with each stage's chunks in order. It throws as Hosts::takeReplies() does.
    std::vector<Arrival> arrivals(bool waits);

private:
    void send(size_t stage, size_t chunk, const at::Tensor& hidden);

    Hosts& hosts_;
    const std::vector<HostStage>& stages_;
    std::vector<BlockCall> calls_;
    /// How many more arrivals there are to be.
    size_t awaited_ = 0;
};

}  // namespace layerlane
