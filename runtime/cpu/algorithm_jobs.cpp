// The jobs that scan, sort, scatter and suppress. A task takes whole lines.
#include <cmath>
#include <numeric>

#include "runtime/cpu/elements.h"
#include "runtime/cpu/strided_operand.h"

namespace kiln::cpu {
namespace {

using ir::Op;

/// Calls `action` with a value of the C++ type that computes as this one does.
void with_number(DType type, const auto& action) {
  if (type == DType::f32) return action(float{});
  with_word(bytes_of(type), [&](auto word) {
    is_signed_integer(type) ? action(std::make_signed_t<decltype(word)>{}) : action(word);
  });
}

template <typename Number>
Number combined(Op op, Number older, Number newer) {
  // Integers wrap.
  using Wrapping = std::conditional_t<std::is_integral_v<Number>, std::uint64_t, Number>;
  if (op == Op::add) return static_cast<Number>(static_cast<Wrapping>(older) + static_cast<Wrapping>(newer));
  if (op == Op::mul) return static_cast<Number>(static_cast<Wrapping>(older) * static_cast<Wrapping>(newer));
  if (op == Op::select) return newer;
  return std::isnan(older) || (op == Op::min ? older < newer : older > newer) ? older : newer;
}

/// For loops of outer, along and inner. A task has a run of the inner loop.
class LinesJob : public Job {
 protected:
  LinesJob(const ir::AlgorithmRegion& region, std::int64_t run)
      : type_(region.node().type),
        op_(region.combines_by()),
        length_(region.extent(1).number()),
        inner_(region.extent(2).number()),
        run_(run),
        source_(region, 0),
        result_(region, region.store()) {
    tasks = length_ == 0 ? 0 : region.extent(0).number() * ceil_div(inner_, run_);
  }

  struct Lines {
    std::int64_t outer;
    std::int64_t first;
    std::int64_t count;
  };
  Lines lines_of(std::int64_t task) const {
    const std::int64_t runs = ceil_div(inner_, run_);
    const std::int64_t first = task % runs * run_;
    return {task / runs, first, std::min(run_, inner_ - first)};
  }

  DType type_;
  Op op_;
  std::int64_t length_;
  std::int64_t inner_;
  std::int64_t run_;
  StridedOperand source_;
  StridedOperand result_;
};

class ScanJob final : public LinesJob {
 public:
  explicit ScanJob(const ir::AlgorithmRegion& region) : LinesJob(region, 256) {}

  void run(std::int64_t task, Call& call) const override {
    with_number(type_, [&](auto number) {
      op_ == Op::add ? scan<decltype(number), Op::add>(task, call)
                     : scan<decltype(number), Op::mul>(task, call);
    });
  }

 private:
  template <typename Number, Op op>
  void scan(std::int64_t task, const Call& call) const {
    const auto [outer, first, count] = lines_of(task);
    const Byte* source = source_.at(call, {outer, 0, first});
    Byte* target = result_.at(call, {outer, 0, first});
    const std::ptrdiff_t down = source_.stride(ir::Scan::element);
    const std::ptrdiff_t across = source_.stride(ir::Scan::inner);
    const std::ptrdiff_t pitch = result_.stride(ir::Scan::element);
    for (std::int64_t line = 0; line < count; ++line)
      store(target + line * sizeof(Number), load<Number>(source + line * across));
    auto so_far = load<Number>(source);
    for (std::int64_t left = length_ - 1; left > 0; --left) {
      source += down;
      target += pitch;
      store(target, so_far = combined(op, so_far, load<Number>(source)));
      for (std::int64_t line = 1; line < count; ++line) {
        Byte* const place = target + line * sizeof(Number);
        store(place, combined(op, load<Number>(place - pitch), load<Number>(source + line * across)));
      }
    }
  }
};

class ScatterJob final : public LinesJob {
 public:
  explicit ScatterJob(const ir::AlgorithmRegion& region)
      : LinesJob(region, 1024),
        updates_(region.extent(ir::Scatter::update).number()),
        places_(region, ir::Scatter::places),
        values_(region, ir::Scatter::updates) {}

  void run(std::int64_t task, Call& call) const override {
    with_number(op_ == Op::select ? word_type(type_) : type_,
                [&](auto number) { scatter<decltype(number)>(task, call); });
  }

 private:
  template <typename Number>
  void scatter(std::int64_t task, const Call& call) const {
    const auto [outer, first, count] = lines_of(task);
    const std::ptrdiff_t across = source_.stride(ir::Scatter::inner);
    const Byte* const source = source_.at(call, {outer, 0, first});
    Byte* const target = result_.at(call, {outer, 0, first});
    const std::ptrdiff_t pitch = result_.stride(ir::Scatter::row);
    for (std::int64_t row = 0; row < length_; ++row) {
      const Byte* const given = source + row * source_.stride(ir::Scatter::row);
      for (std::int64_t line = 0; line < count; ++line)
        store(target + row * pitch + line * sizeof(Number), load<Number>(given + line * across));
    }
    for (std::int64_t update = 0; update < updates_; ++update) {
      const Byte* const places = places_.at(call, {outer, 0, first, update});
      const Byte* const values = values_.at(call, {outer, 0, first, update});
      for (std::int64_t line = 0; line < count; ++line) {
        const auto row = load<std::int64_t>(places + line * places_.stride(ir::Scatter::inner));
        if (row >= length_) continue;
        Byte* const place = target + row * pitch + line * sizeof(Number);
        const auto newer = load<Number>(values + line * values_.stride(ir::Scatter::inner));
        store(place, combined(op_, load<Number>(place), newer));
      }
    }
  }

  std::int64_t updates_;
  StridedOperand places_;
  StridedOperand values_;
};

class SortJob final : public LinesJob {
 public:
  explicit SortJob(const ir::AlgorithmRegion& region)
      : LinesJob(region, 1), wanted_(static_cast<std::int64_t>(region.operand(ir::Sort::wanted).bits)) {}

  void run(std::int64_t task, Call& call) const override {
    const auto [outer, inner, count] = lines_of(task);
    const Byte* const keys = source_.at(call, {outer, 0, inner});
    auto* const places = reinterpret_cast<std::uint32_t*>(result_.at(call, {outer, 0, inner}));
    if (wanted_ > 0)
      with_word(bytes_of(source_.type()), [&](auto key) { sort<decltype(key)>(keys, places); });
  }

 private:
  template <typename Key>
  void sort(const Byte* keys, std::uint32_t* places) const {
    const auto key_of = [keys, step = source_.stride(ir::Sort::element)](std::int64_t place) {
      return load<Key>(keys + place * step);
    };
    const auto is_before = [&](std::uint32_t a, std::uint32_t b) {
      return std::pair(key_of(a), a) < std::pair(key_of(b), b);
    };
    if (length_ > 128 && wanted_ > length_ / 32) return sort_by_digits<Key>(key_of, places);
    std::uint32_t* const end = places + wanted_;
    std::iota(places, end, 0U);
    std::make_heap(places, end, is_before);
    // Few elements beat the worst of the best so far, so most take one comparison.
    Key worst = key_of(places[0]);
    for (std::int64_t place = wanted_; place < length_; ++place) {
      if (key_of(place) >= worst) [[likely]]
        continue;
      std::pop_heap(places, end, is_before);
      end[-1] = static_cast<std::uint32_t>(place);
      std::push_heap(places, end, is_before);
      worst = key_of(places[0]);
    }
    std::sort(places, end, is_before);
  }

  /// Stable passes from the lowest byte up. Their count is even, so the last writes the first half.
  template <typename Key>
  void sort_by_digits(const auto& key_of, std::uint32_t* from) const {
    std::uint32_t* to = from + length_;
    std::iota(from, to, 0U);
    for (unsigned shift = 0; shift < 8 * std::max<std::size_t>(sizeof(Key), 2); shift += 8) {
      const auto digit = [&](std::int64_t place) { return std::uint64_t{key_of(place)} >> shift & 0xFFU; };
      std::array<std::uint32_t, 256> starts{};
      for (std::int64_t place = 0; place < length_; ++place) ++starts[digit(place)];
      std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
      for (std::int64_t rank = 0; rank < length_; ++rank) to[starts[digit(from[rank])]++] = from[rank];
      std::swap(from, to);
    }
  }

  std::int64_t wanted_;
};

class SuppressJob final : public Job {
 public:
  explicit SuppressJob(const ir::AlgorithmRegion& region)
      : boxes_(region.extent(ir::Suppress::box).number()), result_(region, region.store()) {
    for (int position = 0; position <= ir::Suppress::threshold; ++position)
      operands_.emplace_back(region, position);
    tasks = boxes_ == 0 ? 0 : region.extent(ir::Suppress::list).number();
  }

  void run(std::int64_t list, Call& call) const override {
    using ir::Suppress;
    const auto box_at = [&](std::int64_t box) {
      const auto side = [&](int position) { return load<float>(operands_[position].at(call, {list, box})); };
      return Box{side(Suppress::top), side(Suppress::left), side(Suppress::bottom), side(Suppress::right)};
    };
    const auto threshold = load<float>(operands_[Suppress::threshold].at(call));
    auto left_to_keep = load<std::int64_t>(operands_[Suppress::limit].at(call));
    Byte* const is_kept = result_.at(call, {list});
    for (std::int64_t box = 0; box < boxes_; ++box)
      is_kept[box] = *operands_[Suppress::is_candidate].at(call, {list, box});
    std::int64_t turn = 0;
    for (; turn < boxes_ && left_to_keep > 0; ++turn) {
      if (is_kept[turn] == 0) continue;
      --left_to_keep;
      const Box kept = box_at(turn);
      for (std::int64_t box = turn + 1; box < boxes_; ++box) {
        if (is_kept[box] != 0 && kept.overlaps(box_at(box), threshold)) is_kept[box] = 0;
      }
    }
    std::fill(is_kept + turn, is_kept + boxes_, 0);
  }

 private:
  struct Box {
    float area() const { return (bottom - top) * (right - left); }
    bool overlaps(const Box& other, float threshold) const {
      const Box shared{std::fmax(top, other.top), std::fmax(left, other.left),
                       std::fmin(bottom, other.bottom), std::fmin(right, other.right)};
      return shared.top < shared.bottom && shared.left < shared.right &&
             shared.area() / (area() + other.area() - shared.area()) > threshold;
    }

    float top;
    float left;
    float bottom;
    float right;
  };

  std::int64_t boxes_;
  StridedOperand result_;
  std::vector<StridedOperand> operands_;
};

}  // namespace

std::unique_ptr<Job> algorithm_job(const ir::Region& region, const Machine& machine) {
  const ir::AlgorithmRegion parts{region};
  switch (parts.algorithm()) {
    case ir::Algorithm::attention: return attention_job(region, machine);
    case ir::Algorithm::scan: return std::make_unique<ScanJob>(parts);
    case ir::Algorithm::sort: return std::make_unique<SortJob>(parts);
    case ir::Algorithm::scatter: return std::make_unique<ScatterJob>(parts);
    case ir::Algorithm::suppress: break;
  }
  return std::make_unique<SuppressJob>(parts);
}

}  // namespace kiln::cpu
