// Attention as two block products around a running softmax. A task takes a block of one head's rows through
// all its keys, and a row is a query of one share.
#include <cmath>
#include <limits>

#include "runtime/cpu/elements.h"
#include "runtime/cpu/product/microkernels.h"
#include "runtime/cpu/strided_operand.h"

namespace kiln::cpu {
namespace {

using ir::Attention;

float real_at(DType type, const Byte* place) {
  if (type == DType::f32) return load<float>(place);
  if (type == DType::bf16) return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(place)} << 16U);
  return static_cast<float>(std::get<double>(from_bits(type, load<std::uint16_t>(place))));
}

class AttentionJob final : public Job {
 public:
  AttentionJob(const ir::AlgorithmRegion& region, const Machine& machine)
      : products_(*machine.kernels.products),
        transpose_(machine.kernels.transpose[size_class(4)]),
        result_(region, region.store()) {
    for (int position = 0; position <= Attention::scale; ++position) operands_.emplace_back(region, position);
    for (int loop = 0; loop <= Attention::column; ++loop) extents_[loop] = region.extent(loop).number();
    cap_ = std::bit_cast<float>(static_cast<std::uint32_t>(region.operand(Attention::cap).bits));
    zeroes_nan_ = region.operand(Attention::nan_to_zero).bits != 0;
    is_causal_ = region.operand(Attention::causal).bits != 0;
    rows_ = extents_[Attention::query] * extents_[Attention::share];
    const std::int64_t heads = extents_[Attention::batch] * extents_[Attention::head];
    depth_ = round_up(std::max<std::int64_t>(extents_[Attention::depth], 1), products_.lanes);
    columns_ = round_up(extents_[Attention::column], products_.lanes);
    // Larger blocks pack the keys less often, but every thread needs some.
    const std::int64_t blocks =
        std::max(ceil_div(rows_, 192), ceil_div(machine.threads, std::max<std::int64_t>(heads, 1)));
    block_rows_ = std::max<std::int64_t>(ceil_div(rows_, blocks), 1);
    tasks = columns_ == 0 ? 0 : heads * ceil_div(rows_, block_rows_);
    offsets_ = {.queries = reserve(4 * block_rows_ * depth_),
                .lines = reserve(4 * block_keys * std::max(depth_, columns_)),
                .turned = reserve(4 * block_keys * depth_),
                .scores = reserve(4 * block_keys * block_rows_),
                .sums = reserve(4 * block_rows_ * columns_),
                .softmax = reserve(block_rows_ * std::int64_t{sizeof(product::RunningSoftmax)})};
    for (std::int64_t deep = 0; deep < depth_; ++deep) turned_lines_.push_back(4 * deep * block_keys);
  }

  void run(std::int64_t task, Call& call) const override {
    const Scratch::Slot slot(call.scratch);
    const std::int64_t blocks = ceil_div(rows_, block_rows_);
    const std::int64_t first_row = task % blocks * block_rows_;
    const Block block{call,
                      slot.data(),
                      task / blocks / extents_[Attention::head],
                      task / blocks % extents_[Attention::head],
                      first_row,
                      std::min(block_rows_, rows_ - first_row)};
    start(block);
    const std::int64_t end = visible_keys(first_row + block.rows - 1);
    const std::int64_t past = extents_[Attention::past];
    for (std::int64_t key = 0; key < end;) {
      const std::int64_t count = std::min(block_keys, (key < past ? std::min(past, end) : end) - key);
      score(block, key, count);
      for (std::int64_t row = 0; row < block.rows; ++row) weigh(block, row, key, count);
      add_values(block, key, count);
      key += count;
    }
    store_results(block);
  }

 private:
  static constexpr std::int64_t block_keys = 128;
  static constexpr int of_floats = static_cast<int>(product::Stored::f32);
  static constexpr float hidden = -std::numeric_limits<float>::infinity();

  struct Block {
    float* floats(std::int64_t offset) const { return reinterpret_cast<float*>(scratch + offset); }

    const Call& call;
    Byte* scratch;
    std::int64_t batch;
    std::int64_t head;
    std::int64_t first_row;
    std::int64_t rows;
  };

  std::int64_t visible_keys(std::int64_t row) const {
    const std::int64_t later = extents_[Attention::query] - 1 - row / extents_[Attention::share];
    return extents_[Attention::key] - (is_causal_ ? later : 0);
  }

  Byte* row_of(const StridedOperand& operand, const Block& block, std::int64_t row,
               std::int64_t key = 0) const {
    const auto [query, share] = std::div(block.first_row + row, extents_[Attention::share]);
    return operand.at(block.call, {block.batch, block.head, share, query, key});
  }

  product::RunningSoftmax& softmax_of(const Block& block, std::int64_t row) const {
    return reinterpret_cast<product::RunningSoftmax*>(block.scratch + offsets_.softmax)[row];
  }

  /// As f32, with zeros up to a whole vector.
  void widen(float* target, const StridedOperand& operand, const Byte* source, int loop) const {
    const std::int64_t count = extents_[loop];
    const std::ptrdiff_t step = operand.stride(loop);
    if (operand.type() == DType::f16 && step == 2 && count > 0)
      return products_.widen_f16(target, source, count);
    if (operand.type() == DType::f32 && step == 4) {
      std::memcpy(target, source, 4 * count);
    } else {
      for (std::int64_t i = 0; i < count; ++i) target[i] = real_at(operand.type(), source + i * step);
    }
    std::fill(target + count, target + (loop == Attention::depth ? depth_ : columns_), 0.0F);
  }

  /// Keys or values as lines of whole vectors of f32, where they lie if they are so already.
  product::Matrix lines(const Block& block, int fresh_operand, std::int64_t key, std::int64_t count) const {
    const bool is_past = key < extents_[Attention::past];
    const StridedOperand& operand =
        operands_[fresh_operand + (is_past ? Attention::past_k - Attention::k : 0)];
    const int along = fresh_operand == Attention::k ? Attention::depth : Attention::column;
    const std::int64_t length = along == Attention::depth ? depth_ : columns_;
    const std::ptrdiff_t stride = operand.stride(is_past ? Attention::past : Attention::fresh);
    Byte* const start = operand.at(block.call, {block.batch, block.head}) +
                        (is_past ? key : key - extents_[Attention::past]) * stride;
    if (operand.type() == DType::f32 && operand.stride(along) == 4 && extents_[along] == length)
      return {start, 0, stride};
    for (std::int64_t line = 0; line < count; ++line)
      widen(block.floats(offsets_.lines) + line * length, operand, start + line * stride, along);
    return {block.scratch + offsets_.lines, 0, 4 * length};
  }

  void start(const Block& block) const {
    const StridedOperand& q = operands_[Attention::q];
    for (std::int64_t row = 0; row < block.rows; ++row) {
      widen(block.floats(offsets_.queries) + row * depth_, q, row_of(q, block, row), Attention::depth);
      softmax_of(block, row) = {};
    }
    std::fill_n(block.floats(offsets_.sums), block.rows * columns_, 0.0F);
  }

  void score(const Block& block, std::int64_t key, std::int64_t count) const {
    constexpr std::int64_t rows_worth_turning = 8;
    product::BlockProduct product{
        .rows = block.rows,
        .columns = count,
        .depth = depth_,
        .left = {block.scratch + offsets_.queries, 0, 4 * depth_},
        .right = lines(block, Attention::k, key, count),
        .target = {block.scratch + offsets_.scores, 0, 4 * block_keys},
        .step_count = 1,
        .steps = {{product::TileStep::Kind::scale, {operands_[Attention::scale].at(block.call)}}}};
    if (block.rows < rows_worth_turning || count < 4) return products_.dot_products[of_floats](product);
    Byte* const turned = block.scratch + offsets_.turned;
    transpose_(
        {turned, 4 * block_keys, product.right.start, product.right.stride, static_cast<std::size_t>(count)},
        depth_, false);
    product.right = {turned};
    product.offsets = turned_lines_.data();
    products_.outer_products[of_floats](product);
  }

  void apply_mask(float* scores, const Byte* given, std::int64_t count) const {
    const StridedOperand& mask = operands_[Attention::mask];
    const std::ptrdiff_t step = mask.stride(Attention::key);
    if (mask.type() == DType::boolean) {
      if (step == 0 && *given != 0) return;
      for (std::int64_t i = 0; i < count; ++i) scores[i] = given[i * step] != 0 ? scores[i] : hidden;
    } else if (mask.type() == DType::f32 && step == 4) {
      for (std::int64_t i = 0; i < count; ++i) scores[i] += load<float>(given + 4 * i);
    } else {
      for (std::int64_t i = 0; i < count; ++i) scores[i] += real_at(mask.type(), given + i * step);
    }
  }

  void weigh(const Block& block, std::int64_t row, std::int64_t key, std::int64_t count) const {
    float* const scores = block.floats(offsets_.scores) + row * block_keys;
    for (std::int64_t i = 0; cap_ != 0 && i < count; ++i) scores[i] = cap_ * std::tanh(scores[i] / cap_);
    apply_mask(scores, row_of(operands_[Attention::mask], block, row, key), count);
    const std::int64_t visible =
        std::clamp<std::int64_t>(visible_keys(block.first_row + row) - key, 0, count);
    const std::int64_t padded = round_up(count, products_.lanes);
    std::fill(scores + visible, scores + padded, hidden);
    const float fading = products_.weigh(scores, padded, softmax_of(block, row));
    float* const sums = block.floats(offsets_.sums) + row * columns_;
    if (key == 0 || fading == 1) return;
    for (std::int64_t column = 0; column < columns_; ++column) sums[column] *= fading;
  }

  void add_values(const Block& block, std::int64_t key, std::int64_t count) const {
    const product::Matrix values = lines(block, Attention::v, key, count);
    std::array<std::int64_t, block_keys> offsets{};
    for (std::int64_t line = 0; line < count; ++line) offsets[line] = line * values.stride;
    const product::Matrix sums{block.scratch + offsets_.sums, 0, 4 * columns_};
    products_.outer_products[of_floats]({.rows = block.rows,
                                         .columns = columns_,
                                         .depth = count,
                                         .left = {block.scratch + offsets_.scores, 0, 4 * block_keys},
                                         .right = {values.start},
                                         .offsets = offsets.data(),
                                         .target = sums,
                                         .step_count = 1,
                                         .steps = {{product::TileStep::Kind::add_matrix, sums}}});
  }

  void store_results(const Block& block) const {
    const std::int64_t count = extents_[Attention::column];
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const float total = softmax_of(block, row).total;
      float* const sums = block.floats(offsets_.sums) + row * columns_;
      const bool is_blank = total == 0 || (zeroes_nan_ && std::isnan(total));
      if (is_blank) std::fill_n(sums, count, 0.0F);
      const float share = is_blank ? 0 : 1 / total;
      for (std::int64_t column = 0; column < count; ++column) sums[column] *= share;
      Byte* const target = row_of(result_, block, row);
      if (result_.type() == DType::f32) {
        std::memcpy(target, sums, 4 * count);
      } else {
        products_.narrow(target, sums, count, result_.type() == DType::f16);
      }
    }
  }

  const product::ProductKernels& products_;
  void (*transpose_)(const Rows& rows, std::size_t length, bool follows_target);
  StridedOperand result_;
  std::vector<StridedOperand> operands_;
  std::array<std::int64_t, Attention::column + 1> extents_{};
  float cap_ = 0;
  bool is_causal_ = false;
  bool zeroes_nan_ = false;
  std::int64_t rows_ = 0;
  std::int64_t block_rows_ = 0;
  /// The two head sizes, in whole vectors.
  std::int64_t depth_ = 0;
  std::int64_t columns_ = 0;
  /// Within a task's scratch.
  struct {
    std::int64_t queries;
    std::int64_t lines;
    std::int64_t turned;
    std::int64_t scores;
    std::int64_t sums;
    std::int64_t softmax;
  } offsets_{};
  std::vector<std::int64_t> turned_lines_;
};

}  // namespace

std::unique_ptr<Job> attention_job(const ir::Region& region, const Machine& machine) {
  return std::make_unique<AttentionJob>(ir::AlgorithmRegion{region}, machine);
}

}  // namespace kiln::cpu
