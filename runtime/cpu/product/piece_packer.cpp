#include "runtime/cpu/product/piece_packer.h"

#include <limits>
#include <numeric>

#include "generator/ir/analysis.h"

namespace kiln::cpu::product {
namespace {

constexpr std::int64_t most_pieces = 128 << 10;
constexpr std::size_t most_patterns = 512;
constexpr std::int64_t most_spare_bytes = 2 << 20;

/// Covers runs of a panel with pieces. Distances are in elements.
class PieceList {
 public:
  PieceList(std::int64_t lanes, std::int64_t step) : lanes_(lanes), step_(step) {}

  /// Runs come in the order of their targets. Only the elements in [first, end) are read.
  void add_run(std::int64_t target, std::int64_t source, std::int64_t count, std::int64_t first,
               std::int64_t end) {
    if (first < end) {
      lowest = std::min({lowest, source + first * step_, source + (end - 1) * step_});
      highest = std::max({highest, source + first * step_, source + (end - 1) * step_});
    }
    for (std::int64_t at = 0; at < count;) {
      if (pieces.empty() || target + at >= pieces.back().target + lanes_) begin_piece(target + at);
      // The element of the run that the piece's first lane would have.
      const std::int64_t start = pieces.back().target - target;
      const std::int64_t from = std::max(at, first);
      const std::int64_t to = std::min(start + lanes_, end);
      if (from < to && pieces.back().mask != 0 && pieces.back().source != source + start * step_) {
        at = from;
        begin_piece(target + at);
        continue;
      }
      if (from < to) {
        pieces.back().source = source + start * step_;
        pieces.back().mask |= (1U << (to - start)) - (1U << (from - start));
      }
      at = start + lanes_;
    }
  }

  std::vector<Piece> pieces;
  /// Of the elements that are read.
  std::int64_t lowest = std::numeric_limits<std::int64_t>::max();
  std::int64_t highest = std::numeric_limits<std::int64_t>::min();

 private:
  void begin_piece(std::int64_t target) { pieces.push_back({0, static_cast<std::uint32_t>(target), 0}); }

  std::int64_t lanes_;
  std::int64_t step_;
};

/// A bit for each word from the first lane to the last, for lanes that lie two words apart.
std::uint32_t spread_over_words(std::uint32_t lanes) {
  std::uint32_t words = 0;
  for (std::uint32_t lane = 0; lane < 16; ++lane) words |= (lanes >> lane & 1U) << (2 * lane);
  return words | (words << 1U & words >> 1U);
}

/// The same line over a panel's loops, from the corner of a box.
Bound in_panel(Bound line, const Panel& panel, const Numbers& corner) {
  line.offset += distance(line.strides, corner, most_loops);
  if (!panel.window) return line;
  const std::int64_t unit = line.strides[panel.slid] / panel.window->step;
  line.strides[panel.window->loop] = unit;
  if (panel.window->dilation < 0) line.offset -= unit * panel.window->reach;
  return line;
}

}  // namespace

PiecePacker::PiecePacker(const Operand& operand, const Blocking& blocking, const Panel& panel,
                         const Machine& machine)
    : boxes_(blocking.boxes),
      kernels_(machine.kernels.products),
      bounds_(operand.bounds),
      buffer_(operand.main.access.buffer),
      offset_(operand.main.access.offset.number()),
      strides_(operand.strides) {
  auto next = panel.loops.begin();
  const auto can_repeat = [&] {
    return next < panel.loops.begin() + static_cast<std::ptrdiff_t>(panel.first_in_line) &&
           !operand.is_bounded_along(*next) && !(panel.window && *next == panel.window->loop);
  };
  if (can_repeat() && !blocking.batch.empty() && *next == blocking.batch.back()) batch_ = *next++;
  if (can_repeat()) rows_ = *next++;
  plane_.assign(next, panel.loops.end());
  if (panel.window && panel.window->step == 1) plane_.push_back(panel.window->loop);

  copy_.target = {nullptr, panel.strides[batch_] * word_bytes, panel.strides[rows_] * word_bytes};
  copy_.source = {nullptr, strides_[batch_] * word_bytes, strides_[rows_] * word_bytes};
  copy_.fill = operand.fill;
  if (operand.stored == Stored::f32 || operand.stored == Stored::i32) return;
  for (const int loop : plane_) spacing_ = std::gcd(spacing_, strides_[loop]);
  spacing_ = std::max<std::int64_t>(spacing_, 1);
}

std::optional<PiecePacker> PiecePacker::plan(const Operand& operand, const Blocking& blocking,
                                             const Panel& panel, const Machine& machine) {
  PiecePacker packer(operand, blocking, panel, machine);
  const Boxes& boxes = blocking.boxes;
  if (!operand.moves_as_one(packer.plane_)) return std::nullopt;

  // Along a loop that no bound follows, only the last box can differ from the first.
  Boxes visited = boxes;
  LoopList loops;
  for (int loop = 0; loop < boxes.loops; ++loop) {
    const bool is_bounded = operand.is_bounded_along(loop);
    if (is_bounded || std::ranges::count(packer.plane_, loop) > 0) loops.push_back(loop);
    if (!is_bounded) visited.sizes[loop] *= std::max<std::int64_t>(boxes.count(loop) - 1, 1);
  }
  for (std::int64_t number = 0, count = visited.count(loops); number < count; ++number) {
    Numbers corner{};
    visited.seek(loops, number, corner);
    if (!packer.patterns_.contains(packer.key_at(corner)) &&
        !packer.add_pattern(corner, operand, panel, machine))
      return std::nullopt;
  }
  return packer;
}

PiecePacker::Key PiecePacker::key_at(const Numbers& corner) const {
  Key key{};
  for (const int loop : plane_)
    key[0] = 2 * key[0] + (boxes_.size_at(loop, corner) < boxes_.sizes[loop] ? 1 : 0);
  for (std::size_t i = 0; i < bounds_.size(); ++i) {
    const Bound& bound = bounds_[i];
    const std::int64_t start = bound.offset + distance(bound.strides, corner, boxes_.loops);
    std::int64_t ends[2] = {start, start};
    for (const int loop : plane_)
      ends[bound.strides[loop] < 0 ? 0 : 1] += bound.strides[loop] * (boxes_.size_at(loop, corner) - 1);
    key[i + 1] = ends[0] >= 0 && ends[1] < bound.limit   ? std::numeric_limits<std::int64_t>::max()
                 : ends[1] < 0 || ends[0] >= bound.limit ? std::numeric_limits<std::int64_t>::min()
                                                         : start;
  }
  return key;
}

bool PiecePacker::add_pattern(const Numbers& corner, const Operand& operand, const Panel& panel,
                              const Machine& machine) {
  // The runs go along the last loop, and `runs` counts through the others.
  Boxes runs = boxes_;
  runs.sizes.fill(1);
  runs.extents.fill(1);
  LoopList outer;
  for (const int loop : plane_) {
    runs.extents[loop] = panel.sizes[loop] - (boxes_.sizes[loop] - boxes_.size_at(loop, corner));
    if (panel.sizes[loop] > 1) outer.push_back(loop);
  }
  const bool has_line = panel.first_in_line < panel.loops.size();
  const int along = has_line ? outer.back() : most_loops - 1;
  if (has_line) outer.pop_back();

  const Bound source = in_panel({0, strides_, 0}, panel, {});
  std::vector<Bound> bounds;
  bounds.reserve(bounds_.size() + 1);
  for (const Bound& bound : bounds_) bounds.push_back(in_panel(bound, panel, corner));
  if (const std::optional<Window>& window = panel.window) {
    Bound& needed = bounds.emplace_back(
        Bound{0, {}, window->step * (boxes_.size_at(panel.slid, corner) - 1) + window->reach + 1});
    needed.strides[panel.slid] = window->step;
    needed.strides[window->loop] = 1;
  }
  PieceList list(kernels_->lanes, source.strides[along]);
  for (std::int64_t number = 0, count = runs.count(outer); number < count; ++number) {
    Numbers start{};
    runs.seek(outer, number, start);
    std::int64_t first = 0;
    std::int64_t end = runs.extents[along];
    for (const Bound& bound : bounds)
      clip(bound.offset + distance(bound.strides, start, boxes_.loops), bound.strides[along], bound.limit,
           first, end);
    list.add_run(distance(panel.strides, start, boxes_.loops),
                 source.offset + distance(source.strides, start, boxes_.loops), runs.extents[along], first,
                 end);
  }

  Pattern& pattern = patterns_[key_at(corner)];
  const bool reads = list.lowest <= list.highest;
  const std::int64_t origin = reads && spacing_ > 0 ? list.lowest : 0;
  const std::int64_t spacing = std::max<std::int64_t>(spacing_, 1);
  copy_.step = has_line ? source.strides[along] / spacing * word_bytes : word_bytes;
  for (Piece& piece : list.pieces) {
    // A masked load is slow where there is no memory, even if it reads nothing.
    if (piece.mask == 0 && reads) piece.source = list.lowest;
    piece.source = (piece.source - origin) / spacing * word_bytes;
    piece.target *= word_bytes;
    if (copy_.step == 2 * word_bytes) piece.mask = spread_over_words(piece.mask);
  }
  pattern.pieces = std::move(list.pieces);
  piece_count_ += std::ssize(pattern.pieces);
  if (spacing_ > 0 && reads) {
    const std::int64_t span = (list.highest - list.lowest) / spacing + 1;
    if (span > most_spare_bytes / word_bytes / boxes_.volume({batch_, rows_})) return false;
    pattern.span_bytes = span * word_bytes;
    pattern.prologue = prologue_for(operand, list.lowest, span, machine);
    spare_bytes_ = std::max(spare_bytes_, pattern.span_bytes * boxes_.volume({batch_, rows_}));
  }
  return piece_count_ <= most_pieces && patterns_.size() <= most_patterns;
}

BoxRoutine PiecePacker::prologue_for(const Operand& operand, std::int64_t first, std::int64_t span,
                                     const Machine& machine) const {
  ir::Region region = operand.inside.value();
  region.loops.push_back({span});
  for (ir::Node& node : region.body) {
    if (!ir::has_access(node)) continue;
    const bool follows =
        std::ranges::any_of(plane_, [&](int loop) { return node.access.strides[loop] != 0; });
    node.access.strides.emplace_back(follows ? spacing_ : 0);
    if (follows) node.access.offset += first;
  }
  Boxes boxes = boxes_;
  const int along = boxes.loops++;
  boxes.extents[along] = boxes.sizes[along] = span;
  LoopList loops{batch_, rows_, along};
  std::erase(loops, most_loops - 1);
  Numbers strides{};
  boxes.number_steps(loops, 1, strides);
  return {stored_with(std::move(region), strides), boxes, loops, machine};
}

void PiecePacker::pack(const Numbers& corner, Byte* panel, Byte* spare, const Call& call) const {
  const Pattern& pattern =
      (patterns_.size() == 1 ? patterns_.begin() : patterns_.find(key_at(corner)))->second;
  PieceCopy copy = copy_;
  copy.target.start = panel;
  copy.batch = boxes_.size_at(batch_, corner);
  copy.rows = boxes_.size_at(rows_, corner);
  copy.pieces = pattern.pieces.data();
  copy.count = pattern.pieces.size();
  if (spacing_ == 0) {
    copy.source.start =
        call.buffer(buffer_) + (offset_ + distance(strides_, corner, boxes_.loops)) * word_bytes;
  } else {
    if (pattern.prologue) pattern.prologue->run(corner, spare, call);
    copy.source = {spare, boxes_.sizes[rows_] * pattern.span_bytes, pattern.span_bytes};
  }
  kernels_->copy_pieces(copy);
}

}  // namespace kiln::cpu::product
