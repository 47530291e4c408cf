#pragma once

#include <QWidget>

#include <functional>
#include <optional>

#include "core/plan/machine/added_host.h"

namespace layerlane::ui {

/// Asks for a host and its engine, remembers them, and then passes on the host.
void askForHost(QWidget& parent, const QString& suggestion,
                const std::function<void(const QString&)>& accepted);

/// The same for a computer to add. If there is an `obstacle`, it only says that.
void askForComputer(QWidget& parent, const AddedHost& suggestion, const std::string& obstacle,
                    const std::function<void(const AddedHost&)>& accepted);

/// Puts a question of ssh's to the user: a password, a passphrase, or whether to trust a host's key. `kind`
/// is ssh's SSH_ASKPASS_PROMPT. Nothing if they decline.
std::optional<QString> answerSshPrompt(const QString& prompt, const QString& kind);

}  // namespace layerlane::ui
