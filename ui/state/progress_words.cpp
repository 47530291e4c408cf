#include "ui/state/progress_words.h"

#include "ui/common/text.h"

namespace layerlane::ui {

QString ProgressWords::describe(const protocol::Working& work) {
    using enum protocol::Working::Unit;
    const std::string left =
        timeLeft_.update(work.stage, work.done, work.total, static_cast<double>(clock_.elapsed()) / 1000);
    const auto amount = [&](int64_t count) {
        return work.unit == Bytes ? bytesText(count) : QStringLiteral("%L1").arg(count);
    };
    const bool countsTokens = work.unit == Tokens;
    if (work.total == 0) {
        return countsTokens && work.done > 1 ? tr("%1: %2 tokens").arg(toQt(work.stage), amount(work.done))
                                             : toQt(work.stage) + "…";
    }
    const QString text = (countsTokens ? tr("%1: %2 of %3 tokens") : tr("%1: %2 of %3"))
                             .arg(toQt(work.stage), amount(work.done), amount(work.total));
    return left.empty() ? text : tr("%1, %2").arg(text, toQt(left));
}

}  // namespace layerlane::ui
