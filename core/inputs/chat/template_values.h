#pragma once

#include <vector>

#include "core/base/chat_message.h"
#include "core/base/json.h"
#include "core/inputs/chat/jinja/value.h"

// What a chat template is given, in the forms that transformers documents.
namespace layerlane {

jinja::Value valueForTemplate(const Json& json);

/// Throws InputError if a message is not UTF-8, or a call's arguments are not a JSON object.
jinja::Value messagesForTemplate(const std::vector<ChatMessage>& messages);

}  // namespace layerlane
