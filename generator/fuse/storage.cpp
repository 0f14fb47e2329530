#include "generator/fuse/storage.h"

#include "generator/fuse/row_ends.h"

namespace kiln::fuse {

Storage::Storage(const Survey& survey) : survey_(survey), reasons_(survey.flow.values.size()) {
  keep_only_shared();
}

void Storage::keep_only_shared() {
  for (std::size_t id = 0; id < reasons_.size(); ++id) {
    const flow::Value& value = survey_.flow.values[id];
    if (reasons_[id] != Reason::shared)
      reasons_[id] = value.kind == flow::Kind::input || value.is_pinned ? Reason::needed : Reason::none;
  }
  // A product is too costly to compute twice, but it can write straight into a concat.
  for (const flow::ValueId end : survey_.epilogue_ends) {
    if (end == flow::none) continue;
    const std::vector<flow::ValueId>& readers = survey_.consumers[end];
    const bool is_piece = readers.size() == 1 && survey_.flow.values[readers[0]].kind == flow::Kind::concat;
    if (!is_piece || survey_.outputs[end] != flow::none) store(end);
  }
}

void Storage::store_obstacle(flow::ValueId id, flow::ValueId root) {
  const flow::Value& value = survey_.flow.values[id];
  if (value.kind == flow::Kind::reshape && survey_.strides(value.operands[0]).empty())
    return store(value.operands[0]);
  const flow::ValueId end =
      value.is_product ? survey_.epilogue_ends[id] : end_to_store(survey_.flow, survey_.row_ends, id);
  store(end != flow::none && end < root && !is_stored(end) ? end : id);
}

void Storage::note_parts(flow::ValueId concat, std::size_t parts) {
  parts_[concat] += parts;
  if (parts_[concat] > 4 * survey_.flow.values[concat].operands.size() + 96) store(concat);
}

}  // namespace kiln::fuse
