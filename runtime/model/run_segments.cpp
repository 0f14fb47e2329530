#include "runtime/model/run_segments.h"

namespace kiln::model {

std::optional<std::vector<Tensor>> run_segments(Runtime& runtime, const Form& form,
                                                const std::vector<Tensor>& inputs, const SegmentRunner& run) {
  constexpr std::int64_t largest_size = std::int64_t{1} << 40;
  std::optional<std::vector<Tensor>> outputs = run(0, inputs);
  std::map<ValueId, Tensor> known;
  for (std::size_t number = 1; outputs && number < form.segments.size(); ++number) {
    for (std::size_t i = 0; i < outputs->size(); ++i)
      known.emplace(form.segments[number - 1].outputs[i], (*outputs)[i]);
    for (const Form::Carrier& carrier : form.carriers) {
      if (!known.contains(carrier.size) || known.contains(carrier.tensor)) continue;
      const std::int64_t size = runtime.download<std::int64_t>(known.at(carrier.size)).front();
      if (size < 0 || size > largest_size) return std::nullopt;
      known.emplace(carrier.tensor, runtime.empty({DType::u8, {size, 0}}));
    }
    std::vector<Tensor> operands = inputs;
    for (const ValueId id : std::span(form.segments[number].inputs).subspan(inputs.size()))
      operands.push_back(known.at(id));
    outputs = run(number, std::move(operands));
  }
  return outputs;
}

}  // namespace kiln::model
