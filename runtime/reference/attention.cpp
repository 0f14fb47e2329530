// Attention, one query at a time in f64, with all its scores at hand.
#include "runtime/reference/bilinear.h"
#include "runtime/reference/ops.h"

namespace kiln::reference {
namespace {

struct Scores {
  std::vector<double> middles;
  /// The most that any of them may be off by. It is not finite if nothing can be said of the row.
  double error = 0;
};

class Attender {
 public:
  explicit Attender(const Call& call)
      : call_(call), q_(call[0]), k_(call[1]), v_(call[2]), dims_(call[0].dims()), keys_(call[1].dims()[2]) {
    const double size = std::max(static_cast<double>(dims_[3]), 1.0);
    scale_ = call.attributes.value("score_scale", static_cast<float>(1 / std::sqrt(size)));
    if (call.inputs.size() > 3)
      mask_.emplace(call[3].dims(), Dims{dims_[0], dims_[1], dims_[2], call[1].dims()[2]});
  }

  Array result() {
    const std::size_t columns = call_[2].dims()[3];
    Array y = Array::bounded({call_[0].dtype(), {dims_[0], dims_[1], dims_[2], call_[2].dims()[3]}});
    for (std::size_t row = 0; row * columns < y.count(); ++row) {
      const std::size_t first_key = row / dims_[2] / (dims_[1] / call_[1].dims()[1]) * keys_;
      Scores scores = scores_of(row, first_key);
      double peak = std::numeric_limits<float>::lowest();
      for (const double score : scores.middles) peak = std::max(peak, score);
      double total = 0;
      for (double& score : scores.middles) total += score = std::exp(score - peak);
      // A weight's share moves with its own score and with the total, and may be rounded to the dtype.
      const double slack =
          std::expm1(2 * scores.error) + (64 + 2 * std::sqrt(keys_)) * ulp + weight_rounding();
      for (std::size_t column = 0; column < columns; ++column) {
        double sum = 0;
        double radius = smallest_normal;
        for (std::size_t key = 0; key < keys_; ++key) {
          const std::size_t i = (first_key + key) * columns + column;
          const double share = total == 0 ? 0 : scores.middles[key] / total;
          sum += share * v_.middles[i];
          radius += (share * slack + ulp / 16) * size_at(v_, i) + share * radius_at(v_, i);
        }
        y.set(row * columns + column,
              radius < largest_f32 * ulp ? Interval{sum - radius, sum + radius} : anything);
      }
    }
    return y;
  }

 private:
  static double radius_at(const Estimates& x, std::size_t i) { return x.radii.empty() ? 0 : x.radii[i]; }
  static double size_at(const Estimates& x, std::size_t i) {
    return std::fabs(x.middles[i]) + radius_at(x, i);
  }
  double weight_rounding() const {
    return call_[0].dtype() == DType::f16 ? 0x1p-10 : call_[0].dtype() == DType::bf16 ? 0x1p-7 : 0;
  }

  /// The rows must come in their order.
  Scores scores_of(std::size_t row, std::size_t first_key) {
    const std::size_t depth = dims_[3];
    const double cap = call_.attributes.value("soft_cap", 0.0F);
    const std::size_t later = call_.attributes.value("causal", false) ? dims_[2] - 1 - row % dims_[2] : 0;
    Scores scores;
    for (std::size_t key = 0; key < keys_; ++key) {
      double product = 0;
      double error = 0;
      for (std::size_t i = 0, left = row * depth, right = (first_key + key) * depth; i < depth;
           ++i, ++left, ++right) {
        const double term = q_.middles[left] * k_.middles[right];
        product += term;
        error += size_at(q_, left) * size_at(k_, right) * (1 + 8 * ulp) - std::fabs(term);
      }
      const double scaled = cap > 0 ? cap * std::tanh(scale_ * product / cap) : scale_ * product;
      const Interval bias = next_bias();
      const bool is_hidden = key + later >= keys_ || bias.high == -unbounded;
      const double score = scores.middles.emplace_back(is_hidden ? -unbounded : scaled + bias.middle());
      error = error < 1e30 ? error * std::fabs(scale_) + 16 * ulp * std::fabs(scaled) : unbounded;
      if (is_hidden && std::isfinite(error)) continue;
      error += bias.radius() + ulp * std::fabs(score);
      scores.error = std::isfinite(error) ? std::max(scores.error, error) : unbounded;
    }
    return scores;
  }

  Interval next_bias() {
    if (!mask_) return {};
    const std::size_t i = mask_->next();
    if (call_[3].dtype() != DType::boolean) return call_[3].real(i);
    const Range truth = call_[3].whole(i);
    return {truth.low == 0 ? -unbounded : 0, truth.high == 0 ? -unbounded : 0};
  }

  const Call& call_;
  Estimates q_;
  Estimates k_;
  Estimates v_;
  Dims dims_;
  std::size_t keys_;
  double scale_ = 1;
  std::optional<Cursor> mask_;
};

}  // namespace

OpTable attention_ops() {
  return {{"attention", [](const Call& call) { return Attender(call).result(); }}};
}

}  // namespace kiln::reference
