#include "core/base/platform/windows/win32.h"
// After windows.h, which they need.
#include <fcntl.h>
#include <io.h>
#include <winternl.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>

#include "core/base/platform/console.h"

extern "C" NTSTATUS NTAPI NtQueryInformationFile(HANDLE file, IO_STATUS_BLOCK* status, void* facts,
                                                 ULONG size, FILE_INFORMATION_CLASS kind);

namespace layerlane {
namespace {

/// Empty unless the stream is a console. _isatty() would take NUL for one.
std::optional<DWORD> consoleMode(DWORD stream) {
    DWORD mode = 0;
    if (::GetConsoleMode(::GetStdHandle(stream), &mode) == FALSE) return std::nullopt;
    return mode;
}

/// The console outlives us, and keeps whatever we set.
struct ConsoleSettings {
    UINT codePage = ::GetConsoleOutputCP();
    std::optional<DWORD> outputMode = consoleMode(STD_OUTPUT_HANDLE);
    std::optional<DWORD> errorMode = consoleMode(STD_ERROR_HANDLE);

    void apply(DWORD addedModes) const {
        if (outputMode) ::SetConsoleMode(::GetStdHandle(STD_OUTPUT_HANDLE), *outputMode | addedModes);
        if (errorMode) ::SetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), *errorMode | addedModes);
    }
};

const ConsoleSettings& settingsAtStart() {
    static const ConsoleSettings settings;
    return settings;
}

BOOL WINAPI restoreConsole(DWORD /*event*/) {
    ::SetConsoleOutputCP(settingsAtStart().codePage);
    settingsAtStart().apply(0);
    return FALSE;
}

bool isPipe(HANDLE stream) {
    return ::GetFileType(stream) == FILE_TYPE_PIPE;
}

intptr_t copyOfStandardOutput() {
    HANDLE copy = INVALID_HANDLE_VALUE;
    ::DuplicateHandle(::GetCurrentProcess(), ::GetStdHandle(STD_OUTPUT_HANDLE), ::GetCurrentProcess(), &copy,
                      0, FALSE, DUPLICATE_SAME_ACCESS);
    return win32::numberOf(copy);
}

/// For both the C library and Windows, since a library may print through either.
void pointStandardOutputAt(int descriptor) {
    std::fflush(stdout);
    if (descriptor < 0 || ::_fileno(stdout) < 0 || ::_dup2(descriptor, ::_fileno(stdout)) != 0) return;
    ::SetStdHandle(STD_OUTPUT_HANDLE, win32::handleOf(::_get_osfhandle(::_fileno(stdout))));
}

}  // namespace

bool standardOutputIsTerminal() {
    return consoleMode(STD_OUTPUT_HANDLE).has_value();
}

bool standardErrorIsTerminal() {
    return consoleMode(STD_ERROR_HANDLE).has_value();
}

PlainStreams::PlainStreams() {
    for (const auto& [stream, id] : {std::pair(stdin, STD_INPUT_HANDLE), std::pair(stdout, STD_OUTPUT_HANDLE),
                                     std::pair(stderr, STD_ERROR_HANDLE)}) {
        if (!consoleMode(id) && ::_fileno(stream) >= 0) ::_setmode(::_fileno(stream), _O_BINARY);
    }
    settingsAtStart().apply(ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    ::SetConsoleOutputCP(CP_UTF8);
    ::SetConsoleCtrlHandler(restoreConsole, TRUE);
    restorer_ = std::shared_ptr<void>(nullptr, [](void* /*nothing*/) {
        std::fflush(nullptr);
        ::SetConsoleCtrlHandler(restoreConsole, FALSE);
        restoreConsole(0);
    });
}

ExclusiveOutput::ExclusiveOutput() : handle_(copyOfStandardOutput()) {
    pointStandardOutputAt(::_fileno(stderr));
    watcher_ = std::jthread([this](const std::stop_token& stop) { outliveReaderBriefly(stop); });
}

// The other way to ask is an empty write, which some readers take for the end.
bool ExclusiveOutput::hasReader() const {
    // FilePipeLocalInformation, of which only the driver kit has the layout.
    constexpr int pipeLocalInformation = 24;
    constexpr size_t stateField = 8;
    constexpr ULONG disconnected = 1;
    constexpr ULONG closing = 4;
    std::array<ULONG, 10> pipe{};
    IO_STATUS_BLOCK status{};
    HANDLE output = win32::handleOf(handle_);
    if (!isPipe(output) ||
        NtQueryInformationFile(output, &status, pipe.data(), sizeof pipe,
                               static_cast<FILE_INFORMATION_CLASS>(pipeLocalInformation)) != 0)
        return true;
    return pipe[stateField] != disconnected && pipe[stateField] != closing;
}

ExclusiveOutput::~ExclusiveOutput() {
    watcher_ = {};
    const int descriptor = ::_open_osfhandle(handle_, _O_WRONLY | _O_BINARY);
    pointStandardOutputAt(descriptor);
    if (descriptor >= 0) ::_close(descriptor);
}

bool ExclusiveOutput::write(std::string_view bytes) const {
    HANDLE output = win32::handleOf(handle_);
    while (!bytes.empty()) {
        DWORD written = 0;
        const auto piece = static_cast<DWORD>(std::min(bytes.size(), win32::largestTransfer));
        const auto start = [&](OVERLAPPED* transfer) {
            return ::WriteFile(output, bytes.data(), piece, &written, transfer);
        };
        // Qt and OpenSSH hand over pipes that were opened for overlapped use.
        const int64_t count = isPipe(output)            ? win32::transferAt(output, 0, start)
                              : start(nullptr) != FALSE ? int64_t{written}
                                                        : -1;
        if (count < 0) return false;
        bytes.remove_prefix(static_cast<size_t>(count));
    }
    return true;
}

}  // namespace layerlane
