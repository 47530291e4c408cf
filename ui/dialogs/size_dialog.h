#pragma once

#include <QWidget>

#include <cstdint>
#include <functional>

namespace layerlane::ui {

/// Asks for a size such as "8 GiB", showing what it is read as, and calls `accepted` with the bytes.
void askForSize(QWidget& parent, const QString& title, const QString& question, int64_t suggestion,
                const std::function<void(int64_t)>& accepted);

}  // namespace layerlane::ui
