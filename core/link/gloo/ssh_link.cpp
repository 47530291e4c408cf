// Both ends of starting an engine through ssh, up to the stream that the link then runs over.
#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/link/gloo/gloo_link.h"

namespace layerlane {
namespace {

using sockets::Descriptor;

/// The started engine's first line is this and its release. For a direct link, an address, a port and two
/// secrets follow: the one to give it, and the one that it then gives back.
constexpr std::string_view greetingWord = "layerlane-host ";
constexpr size_t secretLetters = 32;
constexpr std::chrono::milliseconds glance(20);

/// The user's ssh, with its standard input and output on a socket. It is ended when this goes.
class SshProcess {
public:
    explicit SshProcess(std::vector<std::string> words)
        : errors_(::memfd_create("ssh", MFD_CLOEXEC), "run ssh") {
        std::array ends{-1, -1};
        ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
        stream_ = Descriptor(ends[0], "run ssh");
        const Descriptor theirs(ends[1], "run ssh");
        words.insert(words.begin(), "ssh");
        std::vector<char*> pointers(words.size() + 1);
        for (size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();

        posix_spawn_file_actions_t streams;
        ::posix_spawn_file_actions_init(&streams);
        ::posix_spawn_file_actions_adddup2(&streams, theirs.number(), STDIN_FILENO);
        ::posix_spawn_file_actions_adddup2(&streams, theirs.number(), STDOUT_FILENO);
        ::posix_spawn_file_actions_adddup2(&streams, errors_.number(), STDERR_FILENO);
        ::posix_spawn_file_actions_addclosefrom_np(&streams, STDERR_FILENO + 1);
        // Ctrl+C in a terminal stops an answer, and must not end the link.
        sigset_t blocked;
        ::sigemptyset(&blocked);
        ::sigaddset(&blocked, SIGINT);
        posix_spawnattr_t attributes;
        ::posix_spawnattr_init(&attributes);
        ::posix_spawnattr_setsigmask(&attributes, &blocked);
        ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
        const int failure = ::posix_spawnp(&process_, "ssh", &streams, &attributes, pointers.data(), environ);
        ::posix_spawnattr_destroy(&attributes);
        ::posix_spawn_file_actions_destroy(&streams);
        if (failure != 0)
            throw Error(concat("Cannot start ssh: ", std::generic_category().message(failure),
                               ". Install OpenSSH's client."));
    }

    ~SshProcess() { end(); }
    SshProcess(const SshProcess&) = delete;
    SshProcess& operator=(const SshProcess&) = delete;

    const Descriptor& stream() const { return stream_; }

    /// Login scripts may print anything before the greeting. Gives the words after its first.
    std::vector<std::string> readGreeting(const std::stop_token& stop) {
        constexpr size_t longestLine = 4096;
        std::string line;
        for (char letter = 0; letter != '\n' || line.find(greetingWord) == std::string::npos;) {
            if (letter == '\n' || line.size() > longestLine) line.clear();
            do {
                if (stop.stop_requested()) throw Cancelled();
            } while (!sockets::awaitInput(stream_.number(), glance));
            if (::read(stream_.number(), &letter, 1) != 1) {
                LinkLost lost;
                lost.hadGreeted = false;
                explain(lost);
                throw LinkLost(lost);
            }
            line += letter;
        }
        return split(trimmed(line.substr(line.find(greetingWord) + greetingWord.size())), ' ');
    }

    /// It ends ssh too, whose going is what frees an engine that is frozen.
    void explain(LinkLost& lost) {
        const std::lock_guard lock(mutex_);
        if (!lost.fellSilent) awaitEnd();
        lost.status = status_;
        std::array<char, 600> text{};
        const off_t start = std::max<off_t>(::lseek(errors_.number(), 0, SEEK_CUR) - std::ssize(text), 0);
        const ssize_t count = ::pread(errors_.number(), text.data(), text.size(), start);
        lost.lastErrors = trimmed({text.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))});
        end();
    }

private:
    void end() {
        // The first signal lets it put the terminal back, if it is asking for a password.
        for (const int signal : {SIGTERM, SIGKILL}) {
            if (!status_) ::kill(process_, signal);
            awaitEnd();
        }
    }

    /// For a second at most.
    void awaitEnd() {
        for (int tries = 0, status = 0; tries < 200 && !status_; ++tries) {
            if (::waitpid(process_, &status, WNOHANG) == 0) {
                std::this_thread::sleep_for(std::chrono::milliseconds(5));
            } else {
                status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
            }
        }
    }

    Descriptor errors_;
    Descriptor stream_;
    pid_t process_ = 0;
    std::mutex mutex_;
    std::optional<int> status_;
};

std::string newSecret() {
    std::array<unsigned char, secretLetters> random{};
    if (RAND_bytes(random.data(), random.size()) != 1) throw Error("The system gave no random numbers.");
    std::string secret;
    for (const unsigned char byte : random) secret += static_cast<char>('a' + byte % 16);
    return secret;
}

bool isSecret(std::string_view heard, const std::string& secret) {
    return heard.size() == secret.size() && CRYPTO_memcmp(heard.data(), secret.data(), secret.size()) == 0;
}

Descriptor callDirectly(const std::vector<std::string>& greeting) {
    constexpr std::chrono::seconds patience(5);
    const auto port = static_cast<int>(parseInteger(greeting.at(2)).value_or(0));
    Descriptor socket = sockets::connectTo(sockets::Address::resolve(greeting.at(1), port), patience);
    sockets::writeAll(socket.number(), greeting.at(3));
    std::string answer;
    for (char letter = 0; answer.size() < secretLetters && sockets::awaitInput(socket.number(), patience) &&
                          ::read(socket.number(), &letter, 1) == 1;)
        answer += letter;
    if (!isSecret(answer, greeting.at(4))) throw Error("Something else answered at that address.");
    return socket;
}

Descriptor awaitDirectCall(const Descriptor& output) {
    // sshd gives the client's address and port, and then its own.
    const std::vector<std::string> ends = split(environmentVariable("SSH_CONNECTION").value_or(""), ' ');
    if (ends.size() != 4) throw Error("A direct link needs SSH_CONNECTION, which sshd has not set.");
    const Descriptor listener = sockets::listenOn(sockets::Address::resolve(ends[2], 0));
    const int port = sockets::Address::ownOf(listener.number()).value_or(sockets::Address()).port();
    const std::string asked = newSecret();
    const std::string given = newSecret();
    sockets::writeAll(output.number(), concat(greetingWord, LAYERLANE_VERSION, " ", ends[2], " ", port, " ",
                                              asked, " ", given, "\n"));
    const auto knowsSecret = [&](int /*socket*/, std::string_view heard) { return isSecret(heard, asked); };
    Descriptor socket = sockets::acceptOnly(listener, secretLetters, knowsSecret, Link::longestSilence);
    sockets::writeAll(socket.number(), given);
    return socket;
}

/// Returns in a child process. The parent ends as the child does, and kills it once its output has no reader.
void goOnUnderWatch() {
    const pid_t child = ::fork();
    if (child < 0)
        throw Error(concat("Cannot start the engine: ", std::generic_category().message(errno), "."));
    if (child == 0) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        return;
    }
    int status = 0;
    while (::waitpid(child, &status, WNOHANG) == 0) {
        pollfd output{STDOUT_FILENO, 0, 0};
        if (::poll(&output, 1, 100) <= 0) continue;
        ::kill(child, SIGKILL);
        std::_Exit(1);
    }
    std::_Exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

}  // namespace

std::unique_ptr<Link> linkThroughSsh(const std::vector<std::string>& arguments, const std::stop_token& stop) {
    const auto ssh = std::make_shared<SshProcess>(arguments);
    const std::vector<std::string> greeting = ssh->readGreeting(stop);
    if (greeting.front() != LAYERLANE_VERSION)
        throw InputError(concat("It has Layerlane ", inQuotes(greeting.front()), ", and this computer has ",
                                LAYERLANE_VERSION, ". Install the same release on both."));
    Descriptor stream;
    try {
        stream = greeting.size() == 5 ? callDirectly(greeting) : ssh->stream().copy();
    } catch (const Error& error) {
        throw Error(concat("The direct link could not be made. ", error.what(),
                           " A firewall or a jump host may be in the way: go through SSH instead."));
    }
    Descriptor output = stream.copy();
    return glooLink(0, std::move(stream), std::move(output), [ssh](LinkLost& lost) { ssh->explain(lost); });
}

std::unique_ptr<Link> linkToStarter(bool isDirect) {
    goOnUnderWatch();
    std::signal(SIGPIPE, SIG_IGN);
    Descriptor input(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "read the input");
    Descriptor output(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "write the output");
    // Nothing that a library prints may mix with the link's bytes.
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
    if (isDirect) {
        input = awaitDirectCall(output);
        output = input.copy();
    } else {
        sockets::writeAll(output.number(), concat(greetingWord, LAYERLANE_VERSION, "\n"));
    }
    return glooLink(1, std::move(input), std::move(output), {});
}

}  // namespace layerlane
