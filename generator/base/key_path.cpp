#include "generator/base/key_path.h"

namespace kiln {

void rethrow_within(const Key& key, std::string_view context, const Error& error) {
  const auto* placed = dynamic_cast<const PlacedError*>(&error);
  KeyPath path = placed != nullptr ? placed->path() : KeyPath{};
  if (!key.name.empty()) path.insert(path.begin(), key);
  const std::string message = context.empty() ? error.what() : fmt::format("{}: {}", context, error.what());
  if (is_at_limit(error)) throw LimitError<PlacedError>(error.code(), message, std::move(path));
  throw PlacedError(error.code(), message, std::move(path));
}

}  // namespace kiln
