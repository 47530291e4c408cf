#pragma once

#include <ATen/core/Tensor.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/base/progress.h"

namespace layerlane {

/// What one engine sends to another.
struct Message {
    Json header;
    /// On the CPU. Any may be undefined.
    std::vector<at::Tensor> tensors;

    JsonView view() const { return {header, "The other engine's message"}; }
};

/// A link has ended, or could not be made.
class LinkLost : public Error {
public:
    LinkLost() : Error("The link has ended.") {}

    /// Whether the other side had answered as an engine.
    bool hadGreeted = true;
    bool fellSilent = false;
    /// What ssh ended with, if it has, and the end of what it wrote to standard error.
    std::optional<int> status;
    std::string lastErrors;
};

/// Messages between two engines, in order. It is made of a c10d backend's send, receive and barrier. Gloo is
/// the only backend so far, and NCCL would be another. Every call throws LinkLost once the link has ended.
class Link {
public:
    /// A link ends by itself if nothing at all comes for so long. Each side shows that it lives much oftener.
    static constexpr std::chrono::seconds longestSilence{10};

    Link() = default;
    virtual ~Link() = default;
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;

    /// From any thread. It may return before the message has gone, so the tensors must not be changed.
    virtual void send(const Message& message) = 0;
    /// Waits for the next message. Only one thread may.
    virtual Message receive() = 0;
    /// Waits until the other side has called this too.
    virtual void barrier() = 0;
    /// Ends it, which wakes every thread that waits in it.
    virtual void close() = 0;
};

/// Runs the user's ssh with `arguments`, which must start a program there that calls linkToStarter(). The
/// link goes through ssh's standard streams, unless that program asks for a direct one. Throws LinkLost,
/// Cancelled or Error.
std::unique_ptr<Link> linkThroughSsh(const std::vector<std::string>& arguments, const std::stop_token& stop);

/// The other end of that. Call it before the process has a second thread: it goes on in a child process,
/// which the parent kills once ssh has gone, even if it hangs. With `isDirect`, it waits for one connection
/// on the address that ssh came to.
std::unique_ptr<Link> linkToStarter(bool isDirect);

}  // namespace layerlane
