// What `kiln COMMAND --help` says after the options. The manual leaves these rules and keys to it.
// A line has at most 100 columns, and no indented one starts with a dash, which would read as an option.
#pragma once

#include <string_view>

namespace kiln::tools::help {

inline constexpr std::string_view run = R"(
The files go in the order of the descriptor or the model, and give named extents their values.
bf16 travels as uint16. The outputs appear whole, and only if all of them could be written.

The JSON has device, launches, compiled (kernels built from source), cache_hits, remote_hits (which
are among those), cache_misses, compile_seconds and load_seconds.
)";

inline constexpr std::string_view profile = R"(
Without --input, the inputs are seeded random values, with any indices in range. A model's integer
inputs are 0 or 1, or all 1 if their name has "mask". Named extents take their values from the files
or from --dim, and stay named in the kernels, but a model bakes --dim in. One more run warms up.

Each kernel gets an event, which can lengthen the gaps, so use `kiln bench` for a plan's total.
A cached plan that another version of Kiln cut into other launches shows only kernels and times.

The JSON has device, us and launches. Each launch has:
  kernel            The types of up to four of its ops, and its number. Equal layers share a kernel.
  nodes, positions  The nodes that it holds a part of, by name or type, and their places in a graph.
  start_us, us      The device's times for the kernel. The CPU back end times each stage.
  bytes             What it reads and writes, each element once. Windows and gathers are estimated.
  operations        Its arithmetic on data. A multiply-add counts as two, and any other step as one.
)";

inline constexpr std::string_view extract = R"(
No path leaves a subgraph and comes back, so each can run in one go. One that would pass a graph's
limits is cut into several. Subgraphs that differ only in their names are written once.

The JSON has:
  subgraphs   The manifest.
  stages      In an order in which they can run. Each has nodes, ops, inputs and outputs, and either
              subgraph, its place in the manifest, or left_out, why your runtime must run the node.
  outputs     The model's own.
  names       For each name in Kiln's formulas, the model's own. --dim takes either.
  conditions  What the named dims must meet (holds), each with its node (for). A subgraph checks
              only what it needs itself. Your runtime must check those of a Reshape, and of nodes
              that are folded, dropped or left out.

A stage lists its tensors in its descriptor's order, each with name, dtype, dims and source. Take
the formulas from there, and not from the shared subgraph. The source is one of:
  input, initializer  The model's own.
  computed            An output of an earlier stage.
  constant            A Constant, a folded value or Kiln's own table. With --constants, see file.
  formulas            Folded from named dims, and listed in elements: ["batch", "seq + 1", 64].
  empty               It has no elements. Its dims tell the subgraph the value of a name.

For the shapes after a node that is left out, Kiln tries its own rules, then ONNX's inference (from
kiln-onnx.so, in a child process), and then the model's value_info, whose dims --dim may also set.
Where none gives a shape, as after NonZero, the nodes that depend on it are left out too.
)";

inline constexpr std::string_view bench = R"(
A case has a name, a descriptor, and optionally a group, a size, and an index_bound below which its
indices are drawn. An op with names runs at the largest shape in the file that it serves. Every
output is checked against a plain reference before the case is timed.

The JSON has a row for each case and schedule, with name, group, size, device and:
  us, event_us          The median time of a call of Plan::enqueue, and of Plan::run.
  bytes, copy_us        Its traffic, and the time that a plain copy takes for as much.
  operations            Two for each multiply-add of its products and convolutions.
  empty_us              The launch of an empty kernel; on the CPU back end, a memcpy of 64 bytes.
  first_ms, compiled    The time from descriptor to first result, and the kernels that this built.
  launches, workspace_bytes, output_bytes
                        What one call needs.
  default_us            With --beside-default, us under the default schedule.
  fused_us, unfused_us  With --beside-unfused, the times of a graph, and of its nodes one by one.
  baked_us, named_us    With --named-batch or --named-innermost, the times without and with a name.

A model takes only --dim and --precision. It is checked against the CPU back end on the inputs that
`kiln profile` makes, and timed from and to host arrays. Its JSON has name, device, dims, precision,
us, launches, compiled and first_ms, which counts the load.
)";

inline constexpr std::string_view prewarm = R"(
It compiles what is missing, loads the rest to see that the driver takes it, and pins both against
eviction. It allocates no tensors, and an interrupted run goes on where it stopped. Each worker has
its own context on the device. An op costs the load of its whole program, so if two applications
share few ops, prewarm their manifests in separate runs.

Give a model the --dim, --precision and --stateful that the application uses. A model that is
compiled at its runs is refused, and one with unsupported ops stands for its subgraphs.

With --check, it verifies each op's checksums, changes nothing and asks no remote. If the
fingerprint lists several GPUs, choose one with --device. A 32-bit program has entries of its own.

An entry that is invalid or crashes the compiler is reported, and the rest are built. The exit
status is 2 if any is invalid, and otherwise 1 if any is not cached at the end.

The JSON has device, descriptors, compiled, cache_hits, remote_hits, workers, missing (positions
from 1) and errors, each with entry, place and error.
)";

inline constexpr std::string_view cache_export = R"(
It replaces only a file that is a bundle, and writes a whole one or none. A damaged entry is an
error, unless another bundle has a sound copy or the manifest does not ask for it. A binary with a
crash mark is first loaded in a process of its own, and is an error only if it fails again.

With --manifest, it fails only if an op is stored for no device at all, or only for an older kernel
ABI version. To see that a given device is covered, use `kiln prewarm --check`.

It needs no device. To merge bundles, list them in $KILN_SYSTEM_CACHE, and give a --cache that does
not exist. --sign-key signs whatever is read, so give --trust-key too for bundles from elsewhere.

The JSON has file, and the counts plans, binaries and devices.
)";

inline constexpr std::string_view cache_push = R"(
It takes what `kiln cache export` would, and sends what differs from the store, so it also mends
one. An unsigned plan replaces no signed one, and an untuned plan no tuned one of a trusted key.
It never deletes. It retries as `kiln cache pull` does, and fails if the remote does.

The JSON has remote, the counts plans, binaries and devices, and what the store lacked: sent_plans,
sent_binaries and sent_bytes.
)";

inline constexpr std::string_view cache_pull = R"(
It loads and compiles nothing, and exits with 1 if an op is missing or refused. It replaces cached
entries, unless they are tuned further, so this is how a device gets a newly tuned kernel. It stores
64 ops at a time, and keeps those that it had stored if it fails.

After a 429, a 500 or a 502 to 504, it pauses and sends that request again, and fails at the fifth
refusal in a row. The pauses take about 4 seconds in all, or up to 38 each under Retry-After.

The JSON has remote, the counts plans, binaries and devices, expired (listed plans that the store no
longer has) and errors, each with place and error.
)";

inline constexpr std::string_view serve = R"(
It compiles for machines with the same chip, driver and word size, each op once however many ask,
and serves what its cache and bundles hold for any device. It accepts descriptors, and never source
or binaries. It prints its URL when it is ready; the JSON has url and device. Behind a proxy that
ends TLS, pass --allow-plain-http. GET /healthz needs no token, and /metrics is for Prometheus.

Only the workers load the driver, and they have no keys or tokens. One that crashes or passes a
limit is replaced, at the cost of the op that it had. An op that fails three times in a row is
refused for a minute. Workers are no sandbox, so give tokens only to machines of your own.

On SIGTERM or SIGINT, /healthz and the waiting ops get 503, compiles under way are answered, uploads
get one more timeout, and the exit status is 0. A second signal ends the server at once.

Several servers can share a store as their --remote. Each looks there before it compiles, and
uploads what it signs unless $KILN_REMOTE_UPLOAD is 0. Two that get a new op at once both compile
it. A failed upload is only logged; `kiln cache push` makes up for it. A server is no proxy, so
other kinds of device, and a pull without a manifest, should name the store itself.
)";

inline constexpr std::string_view tune = R"(
Run it while the device is idle. It allocates each op's tensors, and survives candidates that crash
or hang. An op that has begun tries at least 4 candidates, even past the budget, and waiting for a
hung one does not count. A second run takes the ops that were skipped, and then those cut short.

A named op's winner serves all sizes, so it is also checked at small ones, and may not be 5% slower
than the default at a distant one. Your own names need --dim. A recorded form is tuned at the
largest shape in the manifest that it serves, or else at a moderate one. A model's dims stay named,
each distinct kernel is searched once, and candidates are checked as in `kiln selftest`.

Each op ends with a status:
  tuned    A winner is stored.
  default  Nothing beat the default beyond noise, so that is stored.
  kept     Its search had finished before.
  skipped  The budget ran out.
  failed   The default kernel is wrong, or cannot be run or checked. The exit status is 1.
  invalid  The entry is bad. The others are tuned, and the exit status is 2.

The JSON has device, gain (the geometric mean), seconds and results. Each result has entry, place,
status, candidates and rejected (each with schedule and reason). One that was timed also has
default_us, us, gain, schedule, dims and finished, and one that failed has error.
)";

inline constexpr std::string_view selftest = R"(
Each case runs on the device and on the CPU back end, aligned and not, on plain random inputs and on
some with NaNs, infinities and bad indices. Where the bytes differ, the plain reference decides
whether rounding explains it. Kernels with 64-bit indices, for 2^31 elements or more, are not run.

A built-in case runs as compiled and from its stored binary, and leaves your cache alone. Your own
ops come as the cache and the bundles give them, and their names need no --dim. A model runs with
its own weights, and a failure names the first layer that differs.

A case that is wrong, crashes or hangs is named, the rest go on, and the exit status is 1.

The JSON has device, driver, passed (a count), failed (the names) and cases. A failed case has its
error, and the descriptor, target and schedule from which gen-kernel prints its source.
)";

inline constexpr std::string_view report = R"(
The file holds no user name, host name, path or date, and is sent nowhere. Your cache is left alone.
A part that fails is recorded with its error, the rest go on, and the exit status is 1.

The file, which --json also prints, has format, kiln (the version) and:
  device    The device, its driver and its limits.
  features  For each, "works", "absent" or an error.
  selftest  How many cases passed, and those that failed.
  ceilings  The speeds of a plain copy, a launch and plain arithmetic.
  models    The times of four small models in each precision, by default and tuned.
)";

}  // namespace kiln::tools::help
