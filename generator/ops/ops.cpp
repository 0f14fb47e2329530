#include "generator/ops/ops.h"

#include <string>
#include <unordered_map>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/base/never_destroyed.h"

namespace kiln {
namespace {

OpGroup group_of(std::string_view title, std::initializer_list<OpList> files) {
  OpGroup group{title, {}};
  for (const OpList& ops : files) group.ops.insert(group.ops.end(), ops.begin(), ops.end());
  return group;
}

}  // namespace

const std::vector<OpGroup>& op_groups() {
  static const auto& groups = never_destroyed(std::vector{
      group_of("Indexing", {gather_ops(), scatter_ops(), one_hot_ops()}),
      group_of("Movement", {concat_ops(), split_ops(), slice_ops(), movement_ops(), pad_ops()}),
      group_of("Reductions", {reduction_ops(), pool_ops(), scan_ops()}), group_of("Sorting", {sort_ops()}),
      group_of("Matrix products and convolutions",
               {matmul_ops(), conv_ops(), conv_transpose_ops(), attention_ops()}),
      group_of("Resizing", {resize_ops()}), group_of("Normalizations", {normalization_ops()}),
      group_of("Elementwise ops", {elementwise_ops()}), group_of("Activations on floats", {activation_ops()}),
      group_of("Trigonometry on floats", {trigonometric_ops()}), group_of("Conversions", {conversion_ops()}),
      group_of("Sources", {source_ops()})});
  return groups;
}

const std::vector<const OpDefinition*>& all_ops() {
  static const auto& all = never_destroyed([] {
    std::vector<const OpDefinition*> ops;
    for (const OpGroup& group : op_groups()) {
      for (const OpDefinition& op : group.ops) ops.push_back(&op);
    }
    return ops;
  }());
  return all;
}

const OpDefinition& find_op(std::string_view name, OpPlace place) {
  static const auto& by_name = never_destroyed([] {
    std::unordered_map<std::string, const OpDefinition*> names;
    for (const OpDefinition* op : all_ops()) {
      names[fold_name(op->name)] = op;
      for (const std::string_view alias : op->aliases) names[fold_name(alias)] = op;
    }
    return names;
  }());
  const auto suits = [place](const OpDefinition* op) {
    return place == OpPlace::node || op->family != OpFamily::source;
  };
  if (const auto found = by_name.find(fold_name(name)); found != by_name.end() && suits(found->second))
    return *found->second;
  std::vector<std::string_view> names;
  for (const OpDefinition* op : all_ops()) {
    if (suits(op)) names.push_back(op->name);
  }
  if (place == OpPlace::descriptor) names.emplace_back("graph");
  refuse("unknown type \"{}\"; {}", excerpt(name), suggestion(name, names));
}

}  // namespace kiln
