#include <histedit.h>
#include <langinfo.h>
#include <poll.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <cstdio>
#include <string_view>

#include "app/cli/line_editor.h"
#include "core/base/error.h"

namespace layerlane::cli {
namespace {

volatile std::sig_atomic_t wasLineInterrupted = 0;

/// While it exists, Ctrl+C makes a read fail and nothing more.
class InterruptibleRead {
public:
    InterruptibleRead() {
        wasLineInterrupted = 0;
        struct sigaction action{};
        action.sa_handler = [](int /*signal*/) { wasLineInterrupted = 1; };
        ::sigaction(SIGINT, &action, &earlier_);
    }
    ~InterruptibleRead() { ::sigaction(SIGINT, &earlier_, nullptr); }
    InterruptibleRead(const InterruptibleRead&) = delete;
    InterruptibleRead& operator=(const InterruptibleRead&) = delete;

private:
    struct sigaction earlier_{};
};

class LibeditEditor final : public LineEditor {
public:
    LibeditEditor() {
        // libedit decodes by the locale, and would drop all but ASCII where none is set.
        std::setlocale(LC_CTYPE, "");
        if (std::string_view(::nl_langinfo(CODESET)) != "UTF-8") std::setlocale(LC_CTYPE, "C.UTF-8");
        editor_.reset(::el_init("layerlane", stdin, stderr, stderr));
        if (!editor_ || !history_) throw Error("The terminal cannot be set up for typing.");
        constexpr int linesRemembered = 200;
        HistEvent event;
        ::history(history_.get(), &event, H_SETSIZE, linesRemembered);
        ::el_set(editor_.get(), EL_EDITOR, "emacs");
        ::el_set(editor_.get(), EL_HIST, &::history, history_.get());
        ::el_set(editor_.get(), EL_CLIENTDATA, this);
        ::el_set(editor_.get(), EL_PROMPT, &promptOf);
        // Pasted code keeps its tabs.
        ::el_set(editor_.get(), EL_BIND, "^I", "ed-insert", nullptr);
    }

    Outcome read(const std::string& prompt, std::string& line) override {
        prompt_ = prompt;
        const InterruptibleRead interruptible;
        ::el_resize(editor_.get());
        int length = 0;
        const char* typed = ::el_gets(editor_.get(), &length);
        if (typed == nullptr) {
            std::fputs("\n", stderr);
            return wasLineInterrupted != 0 ? Outcome::Interrupted : Outcome::Ended;
        }
        line = typed;
        if (line.ends_with('\n')) line.pop_back();
        HistEvent event;
        if (!line.empty()) ::history(history_.get(), &event, H_ENTER, line.c_str());
        return Outcome::Line;
    }

    bool hasMore() const override {
        // Only in the editing mode does a line count before it has been ended.
        ::el_set(editor_.get(), EL_PREP_TERM, 1);
        constexpr int pasteMilliseconds = 20;
        pollfd input{STDIN_FILENO, POLLIN, 0};
        const bool isWaiting = ::poll(&input, 1, pasteMilliseconds) > 0 && input.revents == POLLIN;
        if (!isWaiting) ::el_set(editor_.get(), EL_PREP_TERM, 0);
        return isWaiting;
    }

private:
    static char* promptOf(EditLine* editor) {
        void* self = nullptr;
        ::el_get(editor, EL_CLIENTDATA, &self);
        return static_cast<LibeditEditor*>(self)->prompt_.data();
    }

    std::unique_ptr<History, decltype(&::history_end)> history_{::history_init(), &::history_end};
    std::unique_ptr<EditLine, decltype(&::el_end)> editor_{nullptr, &::el_end};
    std::string prompt_;
};

}  // namespace

std::unique_ptr<LineEditor> LineEditor::open() {
    if (::isatty(STDIN_FILENO) == 0) return nullptr;
    return std::make_unique<LibeditEditor>();
}

}  // namespace layerlane::cli
