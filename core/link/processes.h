// Public header.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace layerlane {

/// The copies of a program that a launcher such as torchrun has started, as one of them sees them. It has
/// what accelerate's PartialState has for this. A program that was started alone is a group of one.
class Processes {
public:
    struct Options {
        /// This process's number among all, and among those on its computer.
        int rank = 0;
        int localRank = 0;
        int count = 1;
        /// Where they meet: an address of the main process's computer. Nothing listens on any other, so with
        /// the default only this computer's processes can come.
        std::string address = "127.0.0.1";
        int port = 29500;
        /// Whether the launcher listens there already, as torchrun does.
        bool meetsAtLauncher = false;
        /// How long to wait for the others, at the meeting and at each barrier.
        std::chrono::milliseconds patience = std::chrono::minutes(30);

        /// From RANK, LOCAL_RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT. Throws InputError.
        static Options fromEnvironment();
    };

    /// Waits until all have got here. Throws InputError for options that contradict each other, and Error if
    /// the processes cannot meet.
    explicit Processes(Options options = Options::fromEnvironment());

    int rank() const { return options_.rank; }
    int localRank() const { return options_.localRank; }
    int count() const { return options_.count; }
    bool isMain() const { return rank() == 0; }
    /// Whether it is the first on its computer.
    bool isLocalMain() const { return localRank() == 0; }

    /// A barrier: returns once every process has called it. Throws Error if one has ended instead.
    void waitForEveryone() const;

    enum class Saver : uint8_t { MainProcess, OneOnEachHost };
    /// Calls `write` in the processes that are to save, and then waits for everyone, so that all may read
    /// what was saved. If it throws in any, it throws in all.
    void save(const std::function<void()>& write, Saver saver = Saver::MainProcess) const;

private:
    Options options_;
    /// Waits for everyone, and gives whether all of them passed true. Empty in a group of one.
    std::function<bool(bool)> agree_;
};

/// Whether a server could listen on that port now. Throws InputError unless `address` is an IP address and
/// `port` is from 1 to 65535.
bool isPortFree(int port, const std::string& address = "127.0.0.1");

}  // namespace layerlane
