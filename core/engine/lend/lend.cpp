#include "core/engine/lend/lend.h"

#include <cstdlib>
#include <thread>

#include "core/base/log.h"
#include "core/base/platform/system.h"
#include "core/base/statistics.h"
#include "core/base/strings.h"
#include "core/device/failure.h"
#include "core/engine/cluster/model_checksums.h"
#include "core/engine/engine.h"
#include "core/engine/lend/block_runner.h"
#include "core/engine/lend/received_files.h"

namespace layerlane {
namespace {

/// Tells the leader why, and gives that a moment to leave.
[[noreturn]] void endLending(Link& link, const std::string& why) {
    try {
        link.send({{{"ends", why}}});
        std::this_thread::sleep_for(std::chrono::seconds(1));
    } catch (const LinkLost&) {
        std::_Exit(0);
    }
    std::_Exit(1);
}

/// Ends the process once `work` has stood still for long with something to do, as it does on a disk or a
/// driver that hangs. The link's own signs of life would go on regardless.
[[noreturn]] void watchForStall(Link& link, OrderQueue& queue, const std::function<int64_t()>& work) {
    auto lastProgress = std::chrono::steady_clock::now();
    for (int64_t seen = 0; std::chrono::steady_clock::now() - lastProgress < Link::longestSilence;) {
        std::this_thread::sleep_for(std::chrono::milliseconds(500));
        const int64_t now = work();
        if (std::exchange(seen, now) != now || !queue.hasWork())
            lastProgress = std::chrono::steady_clock::now();
    }
    endLending(link,
               concat("It hangs: its work has stood still for ", Link::longestSilence.count(), " seconds."));
}

class Lender {
public:
    Lender(Link& link, int threads) : link_(link), engine_(threads) {}

    void carryOut(Order order) {
        const int64_t id = order.id();
        if (id != 0 && order.stop.stop_requested()) return;
        progress_ = {std::bind_front(&Lender::report, this, id), order.stop};
        try {
            if (order.name() == order::call) {
                runner().call(std::move(order));
            } else {
                reply(id, {answerTo(order)});
            }
        } catch (const Cancelled&) {
            reply(id, {{{"failed", "It was stopped."}}});
        } catch (const std::exception& error) {
            const Failure failure = describeFailure(error);
            if (failure.isFatal) endLending(link_, failure.message);
            if (id == 0) warn(failure.message);
            reply(id, {{{"failed", failure.message},
                        {"bad_input", dynamic_cast<const InputError*>(&error) != nullptr},
                        {"out_of_memory", dynamic_cast<const OutOfMemory*>(&error) != nullptr}}});
        }
    }

private:
    Json answerTo(const Order& order) {
        const std::string name = order.name();
        const JsonView view = order.message.view();
        if (name == order::describe) return describe(view);
        if (name == order::check) return check(view);
        if (name == order::expect) return expect(view);
        if (name == order::load) return load(Loading::fromMessage(order.message));
        if (name == order::canRewind) return {{"can", runner().canRewind(view)}};
        if (name == order::tally) return runner().tally();
        if (name == order::piece) receive(order.message);
        if (name == order::close) {
            files_.reset();
            close();
        }
        // The rest concern a plan, and so have nothing to do without one.
        if (runner_ && name == order::keep) runner_->keep(view);
        if (runner_ && name == order::drop) runner_->drop(view);
        if (runner_ && name == order::measure) runner_->measure(order);
        if (runner_ && name == order::rest) runner_->rest();
        return Json::object();
    }

    void reply(int64_t id, Message message) {
        message.header["id"] = id;
        if (id != 0) link_.send(message);
    }

    void report(int64_t id, const std::string& stage, int64_t done, int64_t total) {
        if (secondsSince(lastReport_) < 0.1) return;
        lastReport_ = std::chrono::steady_clock::now();
        reply(id, {{{"working", stage}, {"done", done}, {"total", total}}});
    }

    BlockRunner& runner() {
        if (!runner_) throw Error("No plan is in force.");
        return *runner_;
    }

    void close() {
        runner_.reset();
        model_ = nullptr;
        engine_.close();
    }

    /// Gives why it cannot be opened; empty if it has been.
    std::string open(const JsonView& place) {
        const ModelReference reference = modelAt(place);
        if (model_ != nullptr && model_->reference() == reference) return "";
        close();
        // The leader has given the same warnings of its own copy.
        const ScopedWarningHandler quiet([](const std::string& /*warning*/) {});
        try {
            engine_.open(reference, progress_, Download::Nothing).requireWeights();
        } catch (const InputError& error) {
            return error.what();
        }
        model_ = &engine_.use(reference, progress_, Download::Nothing);
        return "";
    }

    Json describe(const JsonView& order) {
        close();
        measure_ = order["measures"].flag() ? Measure::WhatIsMissing : Measure::Never;
        std::vector<TensorLocation> tensors;
        for (const JsonView& place : order["places"].elements()) {
            if (model_ == nullptr && open(place).empty()) tensors = model_->tensors();
            // Any file stands for the disk that earlier weights were sent to, whose rates may be known.
            const std::filesystem::path sent = folderOfSentFiles(place["host"]) / "lock";
            if (model_ == nullptr && isFile(sent))
                tensors = {{.file = std::make_shared<const InputFile>(sent)}};
        }
        engine_.calibrate(measure_, MachineSettings::fromJson(order["machine"]), progress_, tensors);
        return engine_.machine().toJson();
    }

    Json check(const JsonView& order) {
        files_.reset();
        if (const std::string obstacle = open(order["place"]); !obstacle.empty())
            return {{"obstacle", obstacle}};
        try {
            return {{"checksums", checksumsOf(*model_, order["blocks"].integers(), progress_)}};
        } catch (const InputError& error) {
            close();
            return {{"obstacle", error.what()}};
        }
    }

    Json expect(const JsonView& order) {
        files_.reset();
        files_ = std::make_unique<ReceivedFiles>(order, progress_);
        // A model notices that its files change.
        if (!files_->isComplete()) close();
        return files_->missing();
    }

    void receive(const Message& piece) {
        if (!files_) throw Error("No files are expected.");
        files_->write(piece);
    }

    Json load(const Loading& loading) {
        if (model_ == nullptr) throw Error("No model is open.");
        if (loading.isFused != (model_->fusion() != nullptr)) {
            runner_.reset();
            loading.isFused ? model_->fuse() : model_->unfuse();
        }
        if (loading.hasExactProducts != model_->hasExactProducts() ||
            loading.settings.simulatedGpus != simulated_)
            runner_.reset();
        model_->setExactProducts(loading.hasExactProducts);
        simulated_ = loading.settings.simulatedGpus;
        if (!runner_) calibrateDisk(loading);
        engine_.load(loading, {}, progress_);
        if (!runner_) runner_.emplace(*model_, loading.host, std::bind_front(&Lender::reply, this));
        runner_->followPlan();
        return engine_.machine().toJson();
    }

    /// On its own blocks, since a copy that was sent has holes for the rest.
    void calibrateDisk(const Loading& loading) {
        const Layout layout(model_->outline(), loading.plan);
        std::vector<TensorLocation> tensors;
        for (const ModuleId layer : layout.outline().layers()) {
            if (layout[layer].host() == loading.host)
                std::ranges::move(planesOf(*model_, layer), std::back_inserter(tensors));
        }
        engine_.calibrate(measure_, loading.settings, progress_, tensors);
    }

    Link& link_;
    Engine engine_;
    /// That of the order under way.
    Progress progress_;
    std::chrono::steady_clock::time_point lastReport_;
    Measure measure_ = Measure::Never;
    std::unique_ptr<ReceivedFiles> files_;
    OpenModel* model_ = nullptr;
    std::vector<int64_t> simulated_;
    std::optional<BlockRunner> runner_;
};

}  // namespace

void lendThisComputer(int threads, bool isDirect) {
    const std::unique_ptr<Link> link = linkToStarter(isDirect);
    OrderQueue queue;
    try {
        link->barrier();
        // Whatever the engine is busy with, the process ends as soon as the link does.
        std::thread([&] {
            try {
                while (true) queue.push(link->receive());
            } catch (const std::exception&) {
                std::_Exit(0);
            }
        }).detach();
        setWarningHandler([&](const std::string& warning) { link->send({{{"warning", warning}}}); });
        Lender lender(*link, threads);
        std::thread(&watchForStall, std::ref(*link), std::ref(queue), workClockOfThisThread()).detach();
        while (true) lender.carryOut(queue.pop());
    } catch (const std::exception& error) {
        endLending(*link, describeFailure(error).message);
    }
}

}  // namespace layerlane
