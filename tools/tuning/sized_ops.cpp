#include "tools/tuning/sized_ops.h"

#include <algorithm>
#include <set>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/descriptor/state.h"
#include "runtime/reference/random_inputs.h"
#include "tools/common/sample_sizes.h"
#include "tools/onnx/onnx.h"

namespace kiln::tools {
namespace {

const std::string& users_name(const ManifestEntry& entry, const std::string& name) {
  return entry.own_names.contains(name) ? entry.own_names.at(name) : name;
}

std::optional<Descriptor> bound_if_suited(const Descriptor& descriptor, const Sizes& sizes) {
  try {
    return descriptor.bind(sizes);
  } catch (const Error&) {
    // The op may ask for a least size, or for a multiple.
    return std::nullopt;
  }
}

void give_sizes(SizedOp& op, const Descriptor& descriptor, const Sizes& given,
                const std::vector<Descriptor>& manifest, OpenNames open_names) {
  // The names of a recorded form are Kiln's own, and tell the user nothing.
  const bool is_recorded_form = op.own_names.empty() && descriptor.names() == anonymous(descriptor).names();
  for (const std::string& name : descriptor.names()) {
    const std::string& flag = users_name(op, name);
    if (given.contains(flag)) {
      op.sizes[name] = given.at(flag);
    } else if (open_names == OpenNames::only_of_forms && !is_recorded_form) {
      refuse("it needs a value for \"{0}\"; pass --dim {0}=N", excerpt(flag));
    }
  }
  op.sizes = sample_sizes(descriptor, manifest, op.sizes);
  if (!op.sizes.empty()) descriptor.bind(op.sizes);
}

}  // namespace

std::vector<SizedOp> read_sized_ops(const std::vector<std::string>& paths,
                                    const std::vector<std::string>& dims, OpenNames open_names) {
  const Sizes given = importer::parse_dims(dims);
  Sizes unused = given;
  std::vector<SizedOp> ops;
  std::set<std::string> seen;
  std::size_t position = 0;
  const std::vector<ManifestEntry> entries = read_manifests(paths, {});
  std::vector<Descriptor> manifest;
  for (const ManifestEntry& entry : entries) {
    if (entry.descriptor) manifest.push_back(*entry.descriptor);
  }
  for (const ManifestEntry& entry : entries) {
    SizedOp op{entry, ++position};
    if (entry.descriptor) {
      for (const std::string& name : entry.descriptor->names()) unused.erase(name);
      for (const auto& [name, own] : entry.own_names) unused.erase(own);
      if (!seen.insert(anonymous(*entry.descriptor).json()).second) continue;
      try {
        give_sizes(op, *entry.descriptor, given, manifest, open_names);
      } catch (const Error& error) {
        op.descriptor.reset();
        op.error = error.what();
      }
    } else {
      unused.clear();  // They may be its names.
    }
    ops.push_back(std::move(op));
  }
  if (!unused.empty()) refuse("--dim {}: no op has an extent of that name", excerpt(unused.begin()->first));
  return ops;
}

std::string sizes_text(const Sizes& sizes) {
  std::string text;
  for (const auto& [name, value] : sizes)
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, value);
  return text;
}

std::vector<Sizes> awkward_sizes(const Descriptor& descriptor, const Sizes& usual) {
  std::set<Sizes> found;
  const auto consider = [&](const Sizes& sizes) {
    if (sizes != usual && bound_if_suited(descriptor, sizes)) found.insert(sizes);
  };
  for (const std::int64_t small : {0, 1, 3, 37}) {
    Sizes all = usual;
    for (auto& [name, value] : all) {
      value = std::min(small, value + 1);
      // One at a time too, since a formula may set one name against another.
      Sizes one = usual;
      one[name] = value;
      if (small == 1) consider(one);
    }
    if (!all.empty()) consider(all);
  }
  return {found.begin(), found.end()};
}

std::int64_t tensor_bytes(const Descriptor& descriptor) {
  std::int64_t bytes = 0;
  for (const auto* types : {&descriptor.inputs(), &descriptor.outputs()}) {
    for (const TensorType& type : *types) bytes += reference::dense_bytes(type);
  }
  return bytes;
}

std::optional<Sizes> distant_sizes(const Descriptor& descriptor, const Sizes& usual) {
  constexpr std::int64_t affordable_bytes = 32 << 20;
  for (const double factor : {1024.0, 256.0, 64.0, 16.0, 4.0, 0.125}) {
    for (const std::int64_t tail : {1, 0}) {
      Sizes sizes = usual;
      for (auto& [name, value] : sizes)
        value = static_cast<std::int64_t>(std::min(factor * static_cast<double>(value), 0x1p40)) + tail;
      const std::optional<Descriptor> bound =
          sizes == usual ? std::nullopt : bound_if_suited(descriptor, sizes);
      if (bound && (factor < 1 || tensor_bytes(*bound) <= affordable_bytes)) return sizes;
    }
  }
  return std::nullopt;
}

}  // namespace kiln::tools
