#include "runtime/opencl/program_build.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>
#include <utility>

#include "generator/kernel_names.h"
#include "runtime/caching/binary_container.h"
#include "runtime/opencl/ptx_assembler.h"
#include "runtime/opencl/side_by_side.h"
#include "runtime/plans/build.h"

namespace kiln::opencl {
namespace {

class ProgramBuilder {
 public:
  ProgramBuilder(const Session& session, const ProgramSources& request)
      : session_(session),
        request_(request),
        parts_(request.sources.size()),
        binaries_(request.sources.size()),
        is_too_large_(request.plans.size()) {
    for (std::size_t plan = 0; plan < request.plans.size(); ++plan) {
      for (const std::size_t position : distinct_launches(*request.plans[plan])) {
        const Launch& launch = request.plans[plan]->launches[position];
        trials_[number_and_tag(launch.kernel)].push_back({plan, &launch});
      }
    }
  }

  BuiltProgram run() && {
    report();
    run_side_by_side(
        parts_.size(), request_.threads, [this](std::size_t part) { build_part(part); },
        [this] { report(); });
    BuiltProgram built;
    for (const std::atomic<bool>& is_too_large : is_too_large_) built.fits.push_back(!is_too_large);
    if (no_plan_fits()) return built;
    const auto program = std::make_shared<Program>(std::move(parts_));
    if (std::ranges::none_of(binaries_, &std::string::empty))
      program->blob = cache::Blob::pack(detail::join_binaries(std::move(binaries_)));
    built.program = program;
    report();
    return built;
  }

 private:
  struct Trial {
    std::size_t plan;
    const Launch* launch;
  };

  bool no_plan_fits() const {
    return std::ranges::all_of(is_too_large_, [](bool flag) { return flag; });
  }

  bool goes_on() const {
    if (request_.is_cancelled && request_.is_cancelled()) std::rethrow_exception(detail::cancellation());
    return !no_plan_fits();
  }

  void build_part(std::size_t number) {
    if (!goes_on()) return;
    parts_[number] = program_from_source(session_, request_.sources[number], request_.features);
    const Program part({parts_[number]});
    // In one queue, each thread would wait for the others' kernels.
    const cl::CommandQueue queue = parts_.size() == 1 ? session_.side_queue : session_.events->make_queue();
    // A kernel counts as done when the next begins, so that the last one includes the taking of the binary.
    bool has_begun = false;
    for (const auto& [kernel, trials] : trials_) {
      if (parts_.size() > 1 && !part.holds(*trials.front().launch)) continue;
      if (std::exchange(has_begun, true)) count_kernel();
      if (!goes_on()) return;
      for (const Trial& trial : trials) {
        BoundKernel bound = part.bind(*trial.launch);
        if (!is_too_large_[trial.plan] && !dry_run(session_, queue, {&bound}))
          is_too_large_[trial.plan] = true;
      }
    }
    if (!goes_on()) return;
    // A binary taken before the launches would lack what the driver compiled for them.
    if (request_.wants_blob) {
      binaries_[number] = binary_of(session_, parts_[number]);
      prefer_machine_code(number, part, queue);
    }
    count_kernel();
  }

  /// NVIDIA does not document that its OpenCL takes machine code, so each kernel is tried first.
  void prefer_machine_code(std::size_t number, const Program& compiled, const cl::CommandQueue& queue) {
    std::string code = machine_code_of(binaries_[number]);
    if (code.empty()) return;
    try {
      cl::Program loaded = part_from_binary(session_, code);
      const Program part({loaded});
      for (const auto& [kernel, trials] : trials_) {
        for (const Trial& trial : trials) {
          if (is_too_large_[trial.plan] || !compiled.holds(*trial.launch)) continue;
          BoundKernel bound = part.bind(*trial.launch);
          if (!dry_run(session_, queue, {&bound})) return;
        }
      }
      // So this process runs the very code that later ones will load.
      parts_[number] = std::move(loaded);
      binaries_[number] = std::move(code);
    } catch (const Error&) {
      // The PTX stays.
    }
  }

  void count_kernel() {
    ++done_;
    if (std::this_thread::get_id() == caller_) report();
  }

  void report() {
    const std::size_t done = done_;
    if (request_.on_progress && std::exchange(reported_, done) != done)
      request_.on_progress(done, trials_.size());
  }

  const Session& session_;
  const ProgramSources& request_;
  const std::thread::id caller_ = std::this_thread::get_id();
  /// The dry launches of each kernel.
  std::map<std::string_view, std::vector<Trial>> trials_;
  std::vector<cl::Program> parts_;
  std::vector<std::string> binaries_;
  std::vector<std::atomic<bool>> is_too_large_;
  std::atomic<std::size_t> done_ = 0;
  std::optional<std::size_t> reported_;
};

}  // namespace

BuiltProgram build_program(const Session& session, const ProgramSources& request) {
  return ProgramBuilder(session, request).run();
}

}  // namespace kiln::opencl
