#include "generator/descriptor/binder.h"

#include <algorithm>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/base/never_destroyed.h"

namespace kiln {
namespace {

std::vector<std::string> names_of(const Extent& extent) {
  std::vector<std::string> names;
  add_names(extent, names);
  return names;
}

bool is_name(const Extent& extent) {
  return !extent.is_fixed() && extent == Extent::named(extent.terms()[0].atoms[0]->text) &&
         extent.terms()[0].atoms[0]->kind == Extent::Atom::Kind::name;
}

[[noreturn]] void refuse_tensor(std::string_view role, std::size_t position, std::string_view part,
                                const TensorType& given, const ValueType& wanted,
                                std::string_view more = "") {
  refuse("{} {} has the wrong {}: it is {}, and the plan needs {}{}", role, position, part, to_string(given),
         to_string(wanted), more);
}

}  // namespace

std::vector<std::string> names_in(const std::vector<ValueType>& inputs) {
  std::vector<std::string> names;
  // Within a formula they are in the order of the alphabet, on which a cache key should not depend.
  for (const bool only_alone : {true, false}) {
    for (const ValueType& input : inputs) {
      for (const Extent& extent : input.dims) {
        if (!only_alone || is_name(extent)) add_names(extent, names);
      }
      if (names.size() > max_names) refuse_at_limit("the named extents are over the limit of {}", max_names);
    }
  }
  return names;
}

std::span<const std::string> anonymous_names() {
  static const auto& names = never_destroyed([] {
    std::array<std::string, max_names> result;
    for (std::size_t i = 0; i < max_names; ++i) result[i] = fmt::format("n{}", i);
    return result;
  }());
  return names;
}

Binder::Binder(const std::vector<ValueType>& inputs, const std::vector<std::string>& others,
               std::vector<Requirement> requirements)
    : names_(names_in(inputs)), requirements_(std::move(requirements)) {
  for (const std::string& name : others) {
    if (std::ranges::count(names_, name) == 0)
      refuse("the extent \"{}\" is in no input's dims, so a launch could not give it a value", excerpt(name));
  }
  if (names_.empty()) return;
  inputs_ = inputs;
  std::vector<std::string> known;
  const auto add_steps = [&](Source source) {
    bool found = false;
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      for (std::size_t axis = 0; axis < inputs[input].dims.size(); ++axis)
        found |= add_step(input, axis, source, known);
    }
    return found;
  };
  add_steps(Source::name);
  while (known.size() < names_.size() && (add_steps(Source::sum) || add_steps(Source::product))) {
  }
  for (const std::string& name : names_) {
    if (std::ranges::count(known, name) == 0)
      refuse("the value of \"{}\" cannot be told from the inputs' dims; let it stand alone in one",
             excerpt(name));
  }
}

bool Binder::add_step(std::size_t input, std::size_t axis, Source source, std::vector<std::string>& known) {
  const Extent& extent = inputs_[input].dims[axis];
  if (extent.is_fixed() || (source == Source::name && !is_name(extent))) return false;
  const auto unknown_in = [&](const Extent& part) {
    std::vector<std::string> names = names_of(part);
    std::erase_if(names, [&](const std::string& name) { return std::ranges::count(known, name) > 0; });
    return names;
  };
  const std::vector<std::string> unknown = unknown_in(extent);
  if (unknown.size() != 1) return false;
  const auto [factor, rest] = divide(extent, Extent::named(unknown[0]));
  if ((source == Source::sum && !factor.is_fixed()) || !unknown_in(factor).empty() ||
      !unknown_in(rest).empty())
    return false;
  const auto name = static_cast<std::size_t>(std::ranges::find(names_, unknown[0]) - names_.begin());
  steps_.push_back({name, input, axis, factor, rest});
  known.push_back(unknown[0]);
  return true;
}

SizeArray Binder::read(const std::function<const TensorType&(std::size_t)>& input) const {
  SizeArray sizes{};
  for (const Step& step : steps_) {
    const TensorType& given = input(step.input);
    if (given.dims.size() != inputs_[step.input].dims.size())
      refuse_tensor("input", step.input, "rank", given, inputs_[step.input]);
    const std::int64_t factor = step.factor.at(bound(sizes));
    const std::int64_t multiple = given.dims[step.axis] - step.rest.at(bound(sizes));
    if (multiple < 0 || (factor == 0 ? multiple : multiple % factor) != 0) {
      refuse_tensor("input", step.input, "dims", given, inputs_[step.input],
                    fmt::format(", which no value of {} gives", names_[step.name]));
    }
    sizes[step.name] = factor == 0 ? 0 : multiple / factor;
  }
  return sizes;
}

std::string Binder::describe(const Extent& extent, const SizeArray& sizes) const {
  std::vector<std::string> parts;
  const std::vector<std::string> names = names_of(extent);
  for (const Step& step : steps_) {
    if (std::ranges::count(names, names_[step.name]) > 0)
      parts.push_back(
          fmt::format("{} = {} (from input {})", names_[step.name], sizes[step.name], step.input));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

void Binder::check_requirements(const SizeArray& sizes) const {
  for (const Requirement& requirement : requirements_) {
    if (requirement.slack.at(bound(sizes)) < 0)
      refuse("{}, where {}", requirement.complaint, describe(requirement.slack, sizes));
  }
}

void Binder::check_type(const TensorType& given, const ValueType& wanted, const SizeArray& sizes,
                        std::string_view role, std::size_t position) const {
  if (given.dtype != wanted.dtype) refuse_tensor(role, position, "dtype", given, wanted);
  if (given.dims.size() != wanted.dims.size()) refuse_tensor(role, position, "rank", given, wanted);
  for (std::size_t axis = 0; axis < given.dims.size(); ++axis) {
    const Extent& extent = wanted.dims[axis];
    if (given.dims[axis] != extent.at(bound(sizes)))
      refuse_tensor(role, position, "dims", given, wanted,
                    extent.is_fixed() ? "" : ", where " + describe(extent, sizes));
  }
  // A tensor need not repeat the descriptor's quantization.
  if (given.quantization && given.quantization != wanted.quantization)
    refuse_tensor(role, position, "quantization", given, wanted);
  if (given.element_count() == 0) return;
  std::int64_t dense = 1;
  for (std::size_t axis = given.dims.size(); axis-- > 0;) {
    const auto stride = [&](const std::vector<std::int64_t>& strides) {
      return strides.empty() ? dense : strides[axis];
    };
    if (given.dims[axis] > 1 && stride(given.strides) != stride(wanted.strides))
      refuse_tensor(role, position, "strides", given, wanted);
    dense *= given.dims[axis];
  }
}

}  // namespace kiln
