// Where a plan's time goes, launch by launch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <kiln/list.h>
#include <kiln/runtime.h>

namespace kiln {

/// One kernel, or on the CPU back end one stage.
struct LaunchProfile {
  /// The types of up to four of its ops, and its number. Equal layers share a kernel. A vendor's profiler
  /// shows a digest after this name.
  std::string kernel;
  /// The nodes that it holds a part of, in their order. Those of a graph that have no name go by their type.
  std::vector<std::string> nodes = {};
  /// For a graph, their positions in it.
  std::vector<std::size_t> positions = {};
  /// In microseconds, which on OpenCL are the device's own times. The first launch starts at 0.
  double start_us = 0;
  double us = 0;
  /// What it reads and writes, with each element once. For windows and gathers this is an estimate, which
  /// counts some padding and takes indices to differ.
  std::uint64_t bytes = 0;
  /// Its arithmetic on data. A multiply-add counts as two, and any other step, even an `exp`, as one.
  std::uint64_t operations = 0;
};

struct KILN_API Profile {
  std::string device;
  std::vector<LaunchProfile> launches = {};
  /// From the start of the first launch to the end of the last.
  double us = 0;

  /// A line for each launch, with its share and the rates that it reached.
  std::string table() const;
  /// JSON in the Trace Event Format, which Perfetto opens.
  std::string trace() const;
};

struct ProfileOptions {
  /// After one that warms up. The result is the run of median length.
  int runs = 5;
  /// Graphs that differ only in their nodes' names or order share a plan, whose descriptor is the first of
  /// them. With another one here, the nodes and their positions are that graph's.
  std::optional<Descriptor> descriptor = {};
};

/// Runs one of the runtime's plans on these inputs, into outputs of its own. It blocks. Each kernel gets an
/// event, which lengthens the gaps between launches on some drivers. A cached plan that another version of
/// Kiln cut into other launches shows only kernels and times.
KILN_API Profile profile(const Runtime& runtime, const Plan& plan, List<Tensor> inputs,
                         const ProfileOptions& options = {});

}  // namespace kiln
