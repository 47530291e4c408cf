#include "core/base/platform/windows/win32.h"
// The rest come after windows.h.
#include <algorithm>
#include <array>
#include <iostream>

#include "app/cli/line_editor.h"

namespace layerlane::cli {
namespace {

BOOL WINAPI swallowControlC(DWORD event) {
    return event == CTRL_C_EVENT ? TRUE : FALSE;
}

/// The console edits lines and remembers them by itself.
class ConsoleEditor final : public LineEditor {
public:
    Outcome read(const std::string& prompt, std::string& line) override {
        std::cerr << prompt << std::flush;
        ::SetConsoleCtrlHandler(swallowControlC, TRUE);
        const Outcome outcome = readLine(line);
        // The handler is called on a thread of its own, a moment after the read has returned.
        if (outcome == Outcome::Interrupted) ::Sleep(100);
        ::SetConsoleCtrlHandler(swallowControlC, FALSE);
        if (outcome != Outcome::Line) std::cerr << '\n';
        return outcome;
    }

    bool hasMore() const override {
        std::array<INPUT_RECORD, 16> events{};
        DWORD count = 0;
        ::PeekConsoleInputW(input_, events.data(), static_cast<DWORD>(events.size()), &count);
        return std::any_of(events.begin(), events.begin() + count, [](const INPUT_RECORD& event) {
            return event.EventType == KEY_EVENT && event.Event.KeyEvent.bKeyDown != FALSE;
        });
    }

private:
    Outcome readLine(std::string& line) const {
        constexpr wchar_t controlZ = 0x1A;
        std::wstring typed;
        for (std::wstring piece(16384, L'\0'); !typed.ends_with(L'\n');) {
            DWORD count = 0;
            ::SetLastError(ERROR_SUCCESS);
            ::ReadConsoleW(input_, piece.data(), static_cast<DWORD>(piece.size()), &count, nullptr);
            if (count == 0)
                return ::GetLastError() == ERROR_OPERATION_ABORTED ? Outcome::Interrupted : Outcome::Ended;
            typed.append(piece, 0, count);
        }
        if (typed.starts_with(controlZ)) return Outcome::Ended;
        typed.erase(typed.find_last_not_of(L"\r\n") + 1);
        const auto length = static_cast<int>(typed.size());
        line.resize(3 * typed.size());
        line.resize(static_cast<size_t>(::WideCharToMultiByte(CP_UTF8, 0, typed.data(), length, line.data(),
                                                              3 * length, nullptr, nullptr)));
        return Outcome::Line;
    }

    HANDLE input_ = ::GetStdHandle(STD_INPUT_HANDLE);
};

}  // namespace

std::unique_ptr<LineEditor> LineEditor::open() {
    DWORD mode = 0;
    if (::GetConsoleMode(::GetStdHandle(STD_INPUT_HANDLE), &mode) == FALSE) return nullptr;
    return std::make_unique<ConsoleEditor>();
}

}  // namespace layerlane::cli
