#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/platform/child_process.h"
#include "core/base/platform/file.h"
#include "core/base/platform/native_file.h"
#include "core/base/platform/shared_library.h"
#include "core/base/platform/windows/win32.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

/// In quotes, as the C runtime reads a command line: backslashes count double only before a quote.
std::string quotedForCommandLine(std::string_view word) {
    std::string quoted = "\"";
    size_t backslashes = 0;
    for (const char letter : word) {
        if (letter == '"') quoted.append(backslashes + 1, '\\');
        backslashes = letter == '\\' ? backslashes + 1 : 0;
        quoted += letter;
    }
    return quoted.append(backslashes, '\\') + '"';
}

/// Only the end that is written to goes to the child.
struct PipeToParent {
    PipeToParent() {
        HANDLE readEnd = nullptr;
        HANDLE writeEnd = nullptr;
        if (::CreatePipe(&readEnd, &writeEnd, nullptr, 0) == 0)
            throw Error(concat("Cannot make a pipe: ", native::lastError(), "."));
        ours.reset(readEnd);
        theirs.reset(writeEnd);
        ::SetHandleInformation(writeEnd, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    }

    win32::OwnedHandle ours;
    win32::OwnedHandle theirs;
};

}  // namespace

std::filesystem::path ownProgram() {
    return libraryHolding(nullptr);
}

ChildProcess::ChildProcess(const std::filesystem::path& program, const std::vector<std::string>& arguments) {
    std::string line = quotedForCommandLine(utf8(program));
    for (const std::string& argument : arguments) line += concat(" ", quotedForCommandLine(argument));
    std::wstring wideLine = win32::widened(line);

    PipeToParent output;
    PipeToParent errors;
    // Without this the child would read from a console, and wait there for ever.
    SECURITY_ATTRIBUTES inherited{sizeof(SECURITY_ATTRIBUTES), nullptr, TRUE};
    const win32::OwnedHandle noInput(::CreateFileW(L"NUL", GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE,
                                                   &inherited, OPEN_EXISTING, 0, nullptr));
    STARTUPINFOW streams{};
    streams.cb = sizeof(streams);
    streams.dwFlags = STARTF_USESTDHANDLES;
    streams.hStdInput = noInput.get();
    streams.hStdOutput = output.theirs.get();
    streams.hStdError = errors.theirs.get();
    PROCESS_INFORMATION child{};
    if (::CreateProcessW(program.c_str(), wideLine.data(), nullptr, nullptr, TRUE, CREATE_NO_WINDOW, nullptr,
                         nullptr, &streams, &child) == 0)
        throw Error(concat("Cannot start ", utf8(program), ": ", native::lastError(), "."));
    ::CloseHandle(child.hThread);
    process_ = win32::numberOf(child.hProcess);
    output_ = win32::numberOf(output.ours.release());
    errors_ = win32::numberOf(errors.ours.release());
}

ChildProcess::~ChildProcess() {
    constexpr DWORD patienceMilliseconds = 5000;
    ::TerminateProcess(win32::handleOf(process_), 1);
    ::WaitForSingleObject(win32::handleOf(process_), patienceMilliseconds);
    for (const intptr_t handle : {process_, output_, errors_}) ::CloseHandle(win32::handleOf(handle));
}

bool ChildProcess::readWaiting(intptr_t pipe, std::string& text) {
    std::array<char, 4096> piece{};
    DWORD count = 0;
    if (::PeekNamedPipe(win32::handleOf(pipe), nullptr, 0, nullptr, &count, nullptr) == 0 || count == 0)
        return false;
    count = std::min(count, static_cast<DWORD>(piece.size()));
    if (::ReadFile(win32::handleOf(pipe), piece.data(), count, &count, nullptr) == 0) return false;
    text.append(piece.data(), count);
    return true;
}

std::optional<ChildProcess::Ending> ChildProcess::ending() {
    if (::WaitForSingleObject(win32::handleOf(process_), 0) == WAIT_TIMEOUT) return std::nullopt;
    DWORD status = 0;
    ::GetExitCodeProcess(win32::handleOf(process_), &status);
    // The statuses of faults have their top bit set.
    const auto code = static_cast<int>(status);
    return Ending{code < 0 ? Ending::Kind::Crashed : Ending::Kind::Exited, code};
}

}  // namespace layerlane
