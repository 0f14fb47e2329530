#include "generator/descriptor/free_extents.h"

#include <algorithm>
#include <set>
#include <utility>

#include "generator/descriptor/state.h"
#include "generator/json/spelling.h"

namespace kiln {
namespace {

/// The given graph, with its outputs' extents left to inference.
GraphSpec open_spec(const Descriptor& baked) {
  GraphSpec graph = state_of(baked).given;
  graph.forget_output_dims();
  return graph;
}

/// Gives names to some of the input extents of a graph that has only numbers, and restates its attributes in
/// terms of them.
class FormWriter {
 public:
  FormWriter(const Descriptor& baked, const ShapeNumbers& shape, std::span<const ShapeNumbers> history)
      : graph_(open_spec(baked)), types_(graph_.names.size()), shape_(shape) {
    for (const ShapeNumbers& other : history) {
      if (other.inputs != shape.inputs) others_.push_back(&other);
    }
  }

  /// Nothing if an attribute has changed in a way that the names do not explain.
  std::optional<GraphSpec> write(const std::vector<bool>& is_free) && {
    name_inputs(is_free);
    if (names_.size() > max_names) return std::nullopt;
    bool is_explained = true;
    for (GraphSpec::Node& node : graph_.nodes) {
      std::vector<ValueType> inputs;
      inputs.reserve(node.inputs.size());
      for (const int value : node.inputs) inputs.push_back(types_[value]);
      for_each_extents(node.op, [&](Extents& list) {
        for (Extent& entry : list)
          is_explained &= restate(entry, meanings_of(node.op, entry, list.size(), inputs));
      });
      if (!is_explained) return std::nullopt;
      const std::vector<ValueType> outputs = infer(node.op, inputs).outputs;
      for (std::size_t i = 0; i < node.outputs.size(); ++i) note_value(node.outputs[i], outputs[i]);
    }
    return std::move(graph_);
  }

 private:
  /// Each free extent has its own name, unless there are too many: then equal ones share one.
  void name_inputs(const std::vector<bool>& is_free) {
    const bool shares = std::cmp_greater(std::count(is_free.begin(), is_free.end(), true), max_names);
    std::size_t place = 0;
    for (auto& [value, type] : graph_.inputs) {
      for (Extent& extent : type.dims) {
        if (is_free[place]) {
          const std::string name = shares ? fmt::format("n{}", extent) : fmt::format("n{}", place);
          extent = Extent::named(name);
          if (std::ranges::count(names_, name) == 0) {
            names_.push_back(name);
            places_.push_back(place);
          }
        }
        ++place;
      }
      type = checked_type(std::move(type));
      note_value(value, type);
    }
  }

  void note_value(int value, const ValueType& type) {
    constexpr std::size_t most_in_scope = 2 * max_names;
    types_[value] = type;
    for (const Extent& extent : type.dims) {
      if (!extent.is_fixed() && in_scope_.size() < most_in_scope &&
          std::ranges::count(in_scope_, extent) == 0)
        in_scope_.push_back(extent);
    }
  }

  std::int64_t value_in(const ShapeNumbers& shape, const Extent& extent) const {
    SizeArray values{};
    for (std::size_t i = 0; i < places_.size(); ++i) values[i] = shape.inputs[places_[i]];
    return extent.at({names_, std::span(values).first(names_.size())});
  }

  /// The number itself, what the op's own rule makes of it, and any extent that the graph has so far.
  Extents meanings_of(const OpSpec& op, const Extent& entry, std::size_t list_length,
                      const std::vector<ValueType>& inputs) const {
    Extents meanings{entry};
    if (op.definition->meanings != nullptr) {
      std::vector<std::int64_t> values;
      for (const Extent& extent : inputs[0].dims) values.push_back(value_in(shape_, extent));
      const Extents own = op.definition->meanings({entry.number(), list_length, inputs[0].dims, values});
      meanings.insert(meanings.end(), own.begin(), own.end());
    }
    meanings.insert(meanings.end(), in_scope_.begin(), in_scope_.end());
    return meanings;
  }

  /// Of the meanings that hold now, takes the first that holds for the most other calls, if one holds for
  /// any.
  bool restate(Extent& entry, const Extents& meanings) {
    const std::size_t place = next_attribute_++;
    std::ptrdiff_t most = 0;
    for (const Extent& meaning : meanings) {
      const auto holds = [&](const ShapeNumbers* call) {
        return value_in(*call, meaning) == call->attributes[place];
      };
      const std::ptrdiff_t count = holds(&shape_) ? std::ranges::count_if(others_, holds) : 0;
      if (count > most) entry = meaning;
      most = std::max(most, count);
    }
    return most > 0;
  }

  GraphSpec graph_;
  std::vector<ValueType> types_;
  const ShapeNumbers& shape_;
  /// The earlier calls that had other inputs.
  std::vector<const ShapeNumbers*> others_;
  std::vector<std::string> names_;
  /// For each name, the input extent that gives its value.
  std::vector<std::size_t> places_;
  Extents in_scope_;
  std::size_t next_attribute_ = 0;
};

/// Nothing if the op does not take these names.
std::optional<Descriptor> try_names(const Descriptor& baked, const ShapeNumbers& shape,
                                    const std::vector<bool>& is_free, std::span<const ShapeNumbers> history) {
  if (std::count(is_free.begin(), is_free.end(), true) == 0) return std::nullopt;
  try {
    std::optional<GraphSpec> graph = FormWriter(baked, shape, history).write(is_free);
    if (!graph) return std::nullopt;
    Descriptor named = anonymous(describe(std::move(*graph)));
    if (!covers(named, baked)) return std::nullopt;
    state_of(named).program();
    return named;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

ShapeNumbers shape_numbers(const Descriptor& baked) {
  GraphSpec graph = open_spec(baked);
  ShapeNumbers numbers{.inputs = input_extents(baked)};
  for_all_extents(graph, [&](Extents& list) {
    for (Extent& entry : list) numbers.attributes.push_back(std::exchange(entry, 0).number());
  });
  numbers.attributes.erase(numbers.attributes.begin(),
                           numbers.attributes.begin() + std::ssize(numbers.inputs));
  numbers.family = std::hash<std::string>()(spell_descriptor(graph));
  return numbers;
}

std::vector<std::int64_t> input_extents(const Descriptor& descriptor) {
  std::vector<std::int64_t> extents;
  for (const TensorType& type : descriptor.inputs())
    extents.insert(extents.end(), type.dims.begin(), type.dims.end());
  return extents;
}

bool covers(const Descriptor& named, const Descriptor& baked) {
  const auto agrees = [](std::int64_t wanted, std::int64_t given) { return wanted < 0 || wanted == given; };
  if (named.type() != baked.type() || !std::ranges::equal(input_extents(named), input_extents(baked), agrees))
    return false;
  try {
    return named.bind(named.sizes_of(baked.inputs())).json() == baked.json();
  } catch (const Error&) {
    return false;
  }
}

std::optional<Descriptor> with_free_extents(const Descriptor& baked, const ShapeNumbers& shape,
                                            const std::vector<bool>& varies,
                                            std::span<const ShapeNumbers> history) {
  if (std::optional<Descriptor> named = try_names(baked, shape, varies, history)) return named;

  // Some must stay numbers, such as a 1 that is broadcast. Equal extents are likely to belong together.
  const std::vector<std::int64_t>& extents = shape.inputs;
  std::set<std::int64_t, std::greater<>> values;
  for (std::size_t place = 0; place < extents.size(); ++place) {
    if (varies[place]) values.insert(extents[place]);
  }
  std::optional<Descriptor> best;
  std::vector<bool> is_free(extents.size());
  for (const std::int64_t value : values) {
    std::vector<bool> wider = is_free;
    for (std::size_t place = 0; place < extents.size(); ++place) {
      if (varies[place] && extents[place] == value) wider[place] = true;
    }
    if (std::optional<Descriptor> named = try_names(baked, shape, wider, history)) {
      best = std::move(named);
      is_free = std::move(wider);
    }
  }
  return best;
}

}  // namespace kiln
