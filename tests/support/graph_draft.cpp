#include "tests/support/graph_draft.h"

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/json/spelling.h"

namespace kiln::test {
namespace {

using nlohmann::json;

constexpr std::int64_t most_elements = 60'000;

json type_json(const TensorType& type) {
  return json::parse(spell(type));
}

std::string value_name(std::size_t id) {
  return "v" + std::to_string(id);
}

/// Empty tensors count too, as a node may remove their 0.
std::int64_t bulk(const reference::Dims& dims) {
  std::int64_t product = 1;
  for (const std::int64_t extent : dims) product *= std::max<std::int64_t>(extent, 1);
  return product;
}

}  // namespace

DType GraphDraft::dtype(Accepts accepts) {
  while (true) {
    const DType drawn = dice.pick({DType::f32, DType::f32, DType::f16, dice.any_dtype(), dice.any_dtype()});
    if (accepts({drawn}) && (with_floats || !is_float(drawn))) return drawn;
  }
}

std::optional<GraphDraft::Operand> GraphDraft::existing(
    const std::function<bool(const TensorType&)>& accepts) {
  if (!reuses_ || values_.empty()) return std::nullopt;
  const bool takes_latest = dice.between(0, 3) != 0;
  const std::size_t start = takes_latest ? values_.size() - 1 : dice.between(0, std::ssize(values_) - 1);
  for (std::size_t back = 0; back < values_.size(); ++back) {
    const Operand& value = values_[(start + values_.size() - back) % values_.size()];
    if (accepts(value.type)) return value;
  }
  return std::nullopt;
}

GraphDraft::Operand GraphDraft::operand(Accepts accepts, std::int64_t least_rank, std::int64_t most_rank) {
  const auto suits = [&](const TensorType& type) {
    return accepts(type) && std::ssize(type.dims) >= least_rank && std::ssize(type.dims) <= most_rank;
  };
  if (const std::optional<Operand> value = existing(suits)) return *value;
  TensorType type{dtype(accepts), dice.dims(dice.pick({40, 600, 600, 5000, 25'000}), least_rank, most_rank)};
  if (type.dtype == DType::i8 || type.dtype == DType::u8) type.quantization = dice.quantization(type.dtype);
  if (!accepts(type) || dice.between(0, 1) == 0) type.quantization.reset();
  return data(type);
}

GraphDraft::Operand GraphDraft::exactly(const TensorType& type) {
  const std::optional<Operand> value = existing([&](const TensorType& other) {
    return other.dtype == type.dtype && other.dims == type.dims && other.quantization == type.quantization;
  });
  return value && dice.between(0, 3) != 0 ? *value : data(type);
}

GraphDraft::Operand GraphDraft::partner(TensorType type, const Dims& dims, bool may_grow) {
  const std::optional<Operand> value = existing([&](const TensorType& other) {
    if (other.dtype != type.dtype || other.quantization != type.quantization) return false;
    for (std::size_t back = 1; back <= other.dims.size(); ++back) {
      const std::int64_t extent = other.dims[other.dims.size() - back];
      const std::int64_t wanted = back <= dims.size() ? dims[dims.size() - back] : 1;
      if (extent != wanted && extent != 1 && !(may_grow && wanted == 1)) return false;
    }
    return may_grow || other.dims.size() <= dims.size();
  });
  if (value && dice.between(0, 2) != 0) return *value;
  type.dims = dims;
  if (dice.between(0, 1) == 0)
    type.dims.erase(type.dims.begin(), type.dims.begin() + dice.between(0, std::ssize(dims)));
  for (std::int64_t& extent : type.dims) {
    if (dice.between(0, 3) == 0) extent = extent == 1 && may_grow ? 3 : 1;
  }
  if (!reuses_ || type.quantization || dice.between(0, 4) != 0) return data(type);
  return constant(type);
}

GraphDraft::Operand GraphDraft::constant(const TensorType& type) {
  const json number = is_float(type.dtype) ? dice.pick({0.5, -1.25, 3.0, 0.0, 0.1}) : dice.between(0, 1);
  values_.push_back({values_.size(), {type.dtype, type.dims}});
  results_.push_back(values_.back());
  nodes_.push_back({{"type", "constant"},
                    {"dtype", name_of(type.dtype)},
                    {"dims", type.dims},
                    {"value", number},
                    {"out", {value_name(values_.back().id)}}});
  return values_.back();
}

GraphDraft::Operand GraphDraft::input(const TensorType& type,
                                      const std::function<std::uint64_t(std::size_t)>& bits) {
  const std::size_t size = size_of(type.dtype);
  reference::Bytes& array = arrays_.emplace_back(type.element_count() * size);
  for (std::size_t i = 0; i * size < array.size(); ++i) {
    const std::uint64_t word = bits(i);
    std::memcpy(&array[i * size], &word, size);
  }
  values_.push_back({values_.size(), type});
  return inputs_.emplace_back(values_.back());
}

GraphDraft::Operand GraphDraft::data(const TensorType& type) {
  // Few values make ties and valid indices; any bits make overflows.
  enum Spread { few, moderate, any };
  const Spread spread =
      dice.pick({few, moderate, moderate, reuses_ ? moderate : any, is_float(type.dtype) ? moderate : any});
  const std::int64_t count = type.element_count();
  const bool has_specials = dice.between(0, 4) == 0;
  return input(dice.maybe_view({type.dtype, type.dims, {}, type.quantization}, true),
               [&](std::size_t) -> std::uint64_t {
                 if (spread == any || type.dtype == DType::boolean) return dice.data_bits(type.dtype, count);
                 const std::int64_t reach = spread == few ? 3 : 100;
                 if (!is_float(type.dtype))
                   return dice.between(is_signed_integer(type.dtype) ? -reach : 0, reach);
                 if (has_specials && dice.between(0, count / 2) == 0)
                   return to_bits(type.dtype, dice.pick({reference::unbounded, -reference::unbounded, -0.0,
                                                         reference::only_nan.low}));
                 return to_bits(type.dtype,
                                spread == few
                                    ? static_cast<double>(dice.between(-4, 6)) / 2
                                    : static_cast<double>(dice.between(-3'000'000, 4'000'000)) / 1e6);
               });
}

GraphDraft::Operand GraphDraft::indices(const Dims& dims, const Dims& bounds, bool may_miss) {
  // Repeating strides would move an index under another bound.
  const TensorType type = dice.maybe_view({dice.index_dtype(), dims}, bounds.size() == 1);
  return input(
      type, [&](std::size_t i) { return dice.index_bits(type.dtype, bounds[i % bounds.size()], may_miss); });
}

GraphDraft::Operand GraphDraft::scales(const TensorType& type) {
  return input(type, [&](std::size_t) {
    return to_bits(type.dtype, dice.pick({0.5, 0.1, 0.0235, 1.0, 3.0}));
  });
}

std::optional<GraphDraft::Operand> GraphDraft::add(json node, const std::vector<Operand>& inputs) {
  json alone = node;
  for (const Operand& operand : inputs) {
    alone["inputs"].push_back(type_json(operand.type));
    node["in"].push_back(value_name(operand.id));
  }
  const Descriptor descriptor = with_context(alone.dump(), [&] { return Descriptor::parse(alone.dump()); });
  for (const TensorType& type : descriptor.outputs()) {
    if (bulk(type.dims) > most_elements) return std::nullopt;
  }
  for (const TensorType& type : descriptor.outputs()) {
    node["out"].push_back(value_name(values_.size()));
    results_.push_back(values_.emplace_back(Operand{values_.size(), type}));
  }
  is_read_.resize(values_.size());
  for (const Operand& operand : inputs) is_read_[operand.id] = true;
  nodes_.push_back(std::move(node));
  return values_[values_.size() - descriptor.outputs().size()];
}

RandomCase GraphDraft::as_op() {
  json op = nodes_.back();
  std::vector<reference::Bytes> arrays;
  for (const json& name : op["in"]) {
    const auto found =
        std::ranges::find(inputs_, name, [](const Operand& input) { return json(value_name(input.id)); });
    op["inputs"].push_back(type_json(found->type));
    arrays.push_back(arrays_[found - inputs_.begin()]);
  }
  for (const Operand& result : results_)
    op["outputs"].push_back(type_json(dice.maybe_view(result.type, false)));
  for (const char* key : {"in", "out", "output"}) op.erase(key);
  return {op.dump(), arrays};
}

RandomCase GraphDraft::as_graph() {
  json graph{{"type", "graph"}, {"inputs", json::array()}};
  for (const Operand& input : inputs_) {
    graph["inputs"].push_back(type_json(input.type));
    graph["inputs"].back()["name"] = value_name(input.id);
  }
  const auto list = [&](const Operand& value) {
    const Dims strides = dice.maybe_view({value.type.dtype, value.type.dims}, false).strides;
    graph["outputs"].push_back(strides.empty() ? json(value_name(value.id))
                                               : json{{"name", value_name(value.id)}, {"strides", strides}});
  };
  is_read_.resize(values_.size());
  for (const Operand& result : results_) {
    const bool is_wanted = is_read_[result.id] ? dice.between(0, 7) == 0 : dice.between(0, 7) != 0;
    if (is_wanted || result.id == results_.back().id) list(result);
  }
  if (dice.between(0, 7) == 0) list(values_[dice.between(0, std::ssize(values_) - 1)]);
  if (dice.between(0, 3) == 0) std::ranges::reverse(nodes_);
  graph["nodes"] = nodes_;
  return {graph.dump(), arrays_};
}

}  // namespace kiln::test
