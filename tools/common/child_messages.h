// Children that report in JSON values.
#pragma once

#include <functional>
#include <string>

#include "generator/json/json_text.h"
#include "tools/common/child_process.h"

namespace kiln::tools {

/// A value may hold binary data, and text that is not UTF-8.
std::string encode_message(const Json& message);
Json decode_message(const std::string& bytes);

/// An Error as a message, and back. `error_in` gives nothing for any other message.
Json error_message(const Error& error);
std::optional<Error> error_in(const Json& message);

/// Takes any message but null.
using Send = std::function<void(const Json&)>;

/// Runs `body` in `count` forked children, and waits for them all. `on_message` gets what a child sends.
/// `on_end` gets an empty text if `body` returned, and otherwise how the child died. `is_overdue` is asked
/// several times a second, and kills them all if it says so.
void run_children(std::size_t count, const std::function<void(const Send&)>& body,
                  const std::function<void(std::size_t child, const Json&)>& on_message,
                  const std::function<void(std::size_t child, const std::string&)>& on_end,
                  const std::function<bool()>& is_overdue = {});

}  // namespace kiln::tools
