// RapidJSON's reader passes over a value twice. The first pass builds nothing: it checks the syntax and the
// limits before a value can take much memory, and finds where things are in the text.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>

#include "generator/base/key_path.h"
#include "generator/json/json_errors.h"
#include "generator/json/json_text.h"

namespace kiln {

/// One value's scan. Offsets are from the start of the text.
struct JsonScan {
  /// Whether an array is a list of entries, to each of which the limits apply apart.
  bool takes_entries = false;
  KeyPath wanted = {};

  std::size_t start = 0;
  /// Where the reader stopped, even after an error.
  std::size_t end = 0;
  /// Where each finished entry starts. It is absent unless the value is such an array.
  std::optional<std::deque<std::uint32_t>> entries = {};
  /// Where the longest part of `wanted` that exists is written.
  std::size_t found = 0;
};

/// Scans the next value from `offset` on, past what may lie between two. Returns false if there is none.
bool scan_json(std::string_view text, std::size_t offset, LineCounter& lines, JsonScan& scan);

/// Builds the value at `start`, which has been scanned.
Json build_json(std::string_view text, std::size_t start, LineCounter& lines);

}  // namespace kiln
