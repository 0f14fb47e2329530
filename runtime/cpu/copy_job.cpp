// Regions that store what they load, perhaps requantized, or a constant.
#include "runtime/cpu/piece.h"

namespace kiln::cpu {
namespace {

class CopyJob final : public Job {
 public:
  CopyJob(const ir::Region& region, const Machine& machine)
      : piece_(region, machine, true),
        grid_(Piece::layout_of(region), area(region, machine), area(region, machine)) {
    tasks = grid_.size();
  }

  void run(std::int64_t task, Call& call) const override {
    const Tile tile = grid_[task];
    const Byte* source = piece_.source(call) + tile.at.source;
    const std::int64_t read =
        tile.rows > 1 ? tile.rows * grid_.row.stride.source : tile.length * grid_.inner.stride.source;
    piece_.write(piece_.target(call) + tile.at.target, source, tile.rows, tile.length, source + read);
  }

 private:
  static std::int64_t area(const ir::Region& region, const Machine& machine) {
    // Only a block that is staged has to fit the cache.
    const std::int64_t bytes = bytes_of(region.body.back().type);
    const bool is_staged =
        machine.streams && ((bytes > 1 && ir::find_node(region, ir::Op::requantize)) ||
                            !streams_directly(machine, region.loops.back().extent.number() * bytes));
    return (is_staged ? staged_bytes : 4 * block_bytes) / bytes;
  }

  Piece piece_;
  Grid grid_;
};

std::vector<Piece> pieces_of(const ir::Family& family, const Machine& machine) {
  std::vector<Piece> pieces;
  pieces.reserve(family.pieces.size());
  for (const ir::Region& piece : family.pieces)
    pieces.emplace_back(piece, machine, family.loops().size() > 1);
  return pieces;
}

/// Whether the pieces, in their order, make up the dense rows of the one buffer that `node` accesses.
bool fill_rows(const ir::Family& family, ir::NodeId node) {
  const ir::Access& leader = family.body()[node].access;
  std::int64_t filled = 0;
  for (const ir::Region& piece : family.pieces) {
    const ir::Access& access = piece.body[node].access;
    const std::int64_t columns = ir::trip_count(piece, 1, count_of(piece.loops)).number();
    if (access.buffer < 0 || access.buffer != leader.buffer || access.offset != leader.offset + filled ||
        access.strides.front() != leader.strides.front() || (columns > 1 && access.strides.back() != 1))
      return false;
    filled += columns;
  }
  return filled == leader.strides.front();
}

/// Pieces that fill the dense rows of one buffer, and are wide enough to be copied row by row, so that the
/// output is written in order.
class JoinJob final : public Job {
 public:
  static bool suits(const ir::Family& family, const std::vector<Piece>& pieces) {
    constexpr std::int64_t least_mean_bytes = 32;
    const std::int64_t filled = pieces.front().row.stride.target;
    return fill_rows(family, ir::last_node(family.pieces.front())) && pieces.size() <= most_pieces &&
           std::ranges::all_of(pieces, [](const Piece& piece) { return piece.plain_bytes() > 0; }) &&
           filled >= least_mean_bytes * std::ssize(pieces) && filled <= block_bytes;
  }

  JoinJob(std::vector<Piece> pieces, std::int64_t rows, const Machine& machine)
      : machine_(machine),
        pieces_(std::move(pieces)),
        rows_(rows),
        row_bytes_(pieces_.front().row.stride.target),
        tile_rows_(floor_pow2((machine.streams ? 16 : 2) * block_bytes / row_bytes_)),
        staged_rows_(ceil_div(staged_bytes / 2, row_bytes_)),
        rows_ahead_(ceil_div(2 * fetch_distance, row_bytes_)) {
    tasks = ceil_div(rows_, tile_rows_);
  }

  void run(std::int64_t task, Call& call) const override {
    std::array<Strand, most_pieces> strands;
    std::ranges::transform(pieces_, strands.begin(), [&](const Piece& piece) {
      const std::int64_t stride = piece.row.stride.source;
      return Strand{piece.source(call) + piece.start.source, stride,
                    static_cast<std::size_t>(piece.plain_bytes()), rows_ahead_ * stride};
    });
    const std::int64_t first = task * tile_rows_;
    const std::int64_t end = std::min(first + tile_rows_, rows_);
    Byte* target = pieces_.front().target(call) + pieces_.front().start.target + first * row_bytes_;
    const Kernels& kernels = machine_.kernels;
    if (!machine_.streams) return kernels.join(target, strands.data(), pieces_.size(), first, end - first);
    Spool spool(kernels, target);
    for (std::int64_t row = first; row < end; row += staged_rows_) {
      const std::int64_t rows = std::min(staged_rows_, end - row);
      kernels.join(spool.data(), strands.data(), pieces_.size(), row, rows);
      spool.advance(rows * row_bytes_);
    }
  }

 private:
  static constexpr std::size_t most_pieces = 256;

  Machine machine_;
  std::vector<Piece> pieces_;
  std::int64_t rows_;
  std::int64_t row_bytes_;
  std::int64_t tile_rows_;
  std::int64_t staged_rows_;
  std::int64_t rows_ahead_;
};

/// Any other pieces that lie side by side in the rows of one buffer. A task takes some rows of all of them.
class InterleavedJob final : public Job {
 public:
  InterleavedJob(const ir::Family& family, std::vector<Piece> pieces, const Machine& machine)
      : machine_(machine), pieces_(std::move(pieces)) {
    const ir::Region& first = family.pieces.front();
    const std::int64_t row_bytes =
        ir::trip_count(family, 1, count_of(first.loops)).number() * bytes_of(first.body.back().type);
    rows_ = first.loops.front().extent.number();
    // When reading is what the pieces share, each piece's output is a block of its own.
    const bool shares_target = ir::has_common_buffer(family, ir::last_node(first));
    fills_rows_ = fill_rows(family, ir::last_node(first));
    tile_rows_ = floor_pow2((shares_target ? 1 : 4) * block_bytes / row_bytes);
    if (!shares_target) {
      for (const Piece& piece : pieces_)
        tile_rows_ = std::min(
            tile_rows_, floor_pow2(block_bytes / piece.inner.extent / bytes_of(first.body.back().type)));
    }
    // Streaming wants small tiles, but every piece costs a call a tile.
    const std::int64_t small_tile = std::max<std::int64_t>(staged_bytes, 512 * std::ssize(pieces_));
    if (machine.streams)
      tile_rows_ = std::min(tile_rows_, std::max<std::int64_t>(4, floor_pow2(small_tile / row_bytes)));
    tasks = ceil_div(rows_, tile_rows_);
    weaves_ = (fills_rows_ || fill_rows(family, 0)) && can_weave(fills_rows_);
  }

  void run(std::int64_t task, Call& call) const override {
    const std::int64_t first_row = task * tile_rows_;
    const std::int64_t rows = std::min(tile_rows_, rows_ - first_row);
    const auto source = [&](const Piece& piece) {
      return piece.source(call) + piece.start.source + first_row * piece.row.stride.source;
    };
    const auto target = [&](const Piece& piece) {
      return piece.target(call) + piece.start.target + first_row * piece.row.stride.target;
    };
    const Piece& leader = pieces_.front();
    Output output(machine_, fills_rows_, target(leader), rows * leader.row.stride.target);
    const auto place = [&](const Piece& piece) {
      return fills_rows_ ? output.data() + (piece.start.target - leader.start.target) : target(piece);
    };

    if (const auto bytes = static_cast<std::size_t>(rows * leader.plain_bytes());
        weaves_ && bytes >= vector_bytes) {
      Weave weave{{},    {},          pieces_.size(), static_cast<std::size_t>(leader.plain_bytes()),
                  bytes, fills_rows_, false};
      std::ranges::transform(pieces_, weave.targets, place);
      std::ranges::transform(pieces_, weave.sources, source);
      return machine_.kernels.weave(weave);
    }
    // Between them, the pieces fetch the next tile of the buffer that they read.
    const Byte* next = source(leader) + rows * leader.row.stride.source;
    for (const Piece& piece : pieces_) {
      fills_rows_ ? piece.copy(place(piece), source(piece), rows, piece.inner.extent)
                  : piece.write(place(piece), source(piece), rows, piece.inner.extent, next);
      next += rows * piece.inner.extent * piece.inner.stride.source;
    }
  }

 private:
  /// Whether the pieces are 2 to 4 dense planes of equal narrow rows.
  bool can_weave(bool joins) const {
    const std::int64_t ways = std::ssize(pieces_);
    const std::int64_t bytes = pieces_.front().plain_bytes();
    const auto is_plane = [&](const Piece& piece) {
      return piece.plain_bytes() == bytes && piece.row.stride.source == (joins ? 1 : ways) * bytes &&
             piece.row.stride.target == (joins ? ways : 1) * bytes;
    };
    return machine_.kernels.weave != nullptr && ways <= 4 && bytes != 0 && 8 % bytes == 0 &&
           std::ranges::all_of(pieces_, is_plane);
  }

  Machine machine_;
  std::vector<Piece> pieces_;
  std::int64_t rows_;
  std::int64_t tile_rows_;
  bool fills_rows_;
  bool weaves_;
};

}  // namespace

std::unique_ptr<Job> copy_job(const ir::Family& family, const Machine& machine) {
  if (family.pieces.size() == 1) return std::make_unique<CopyJob>(family.pieces.front(), machine);
  std::vector<Piece> pieces = pieces_of(family, machine);
  if (JoinJob::suits(family, pieces))
    return std::make_unique<JoinJob>(std::move(pieces), family.loops().front().extent.number(), machine);
  return std::make_unique<InterleavedJob>(family, std::move(pieces), machine);
}

}  // namespace kiln::cpu
