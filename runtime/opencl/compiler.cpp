#include "runtime/opencl/compiler.h"

#include <algorithm>
#include <list>
#include <map>
#include <set>
#include <utility>

#include "cache/bundle.h"
#include "cache/lease.h"
#include "generator/base/fail.h"
#include "generator/batch.h"
#include "runtime/caching/cache_key.h"
#include "runtime/core/stopwatch.h"
#include "runtime/opencl/code_maker.h"
#include "runtime/opencl/executable.h"
#include "runtime/opencl/program_build.h"
#include "runtime/process/cores.h"

namespace kiln::opencl {

using detail::Build;
using detail::Goal;
using detail::Stopwatch;

class Compiler::SourceBatch final : public detail::Batch {
 public:
  explicit SourceBatch(Compiler& compiler) : compiler_(compiler), counters_(compiler.session_->counters) {}

  std::size_t size() const override { return jobs_.size() + to_fetch_.size(); }

  bool is_full() const override {
    constexpr std::size_t most_kernels = 24;
    std::size_t kernels = 0;
    for (const Job& job : jobs_) kernels += job.generated.kernels.size();
    return kernels >= most_kernels || std::ranges::any_of(jobs_, &Job::is_split);
  }

  bool add(const std::shared_ptr<Build>& build) override {
    const Stopwatch search;
    Job job{{build->tuning.target.value_or(compiler_.target_)}, build};
    job.entry = detail::keyed_entry(build->descriptor, compiler_.fingerprint_,
                                    detail::variant_of(build->tuning, job.target.name));
    job.entry.pinned = build->goal == Goal::pin;
    if (end_from_plan(job)) return true;
    if (compiler_.remote_ && job.entry.variant.empty() && std::exchange(build->asks_remote, false)) {
      to_fetch_.push_back(std::move(job));
      return true;
    }
    if (!build->generates) fail(ErrorCode::not_cached, "it is not stored");
    if (build->times_put_off == 0) {
      ++counters_.cache_misses;
      log(LogEntry::Kind::miss, job, 0, search.seconds());
    }
    code_maker_.make(*build, job);
    if (end_from_code(job)) return true;
    if (!compiler_.has_compiler_) {
      fail(ErrorCode::not_cached, "{} has no compiler, and this {} is not cached for it: {:.1000}",
           compiler_.target_.name, build->descriptor.type(), build->descriptor.json());
    }
    if (!compiler_.may_compile_) {
      fail(ErrorCode::not_cached,
           "this {} is not cached for {}, and compiling is turned off (KILN_NO_COMPILE); "
           "`kiln cache explain` can say why: {:.1000}",
           build->descriptor.type(), compiler_.target_.name, build->descriptor.json());
    }
    const bool takes_writes = compiler_.disk_.takes_writes();
    if (!takes_writes && build->goal != Goal::run && build->copy == nullptr) {
      end(job, {}, false);
      return true;
    }
    if (takes_writes && !has_code(job.entry.code_key)) {
      if (!take_lease(job)) return false;
      // The last holder may have finished since the look-up.
      if (end_from_code(job)) {
        leases_->give_up(job.entry.code_key);
        return true;
      }
    }
    jobs_.push_back(std::move(job));
    return true;
  }

  std::vector<std::shared_ptr<Build>> fetch(const std::function<bool()>& is_cancelled) override {
    if (to_fetch_.empty()) return {};
    std::vector<Job> jobs = std::exchange(to_fetch_, {});
    try {
      end_from_remote(jobs, is_cancelled);
    } catch (...) {
      // What is left is compiled, and meets the error again if the remote was not its cause.
    }
    std::vector<std::shared_ptr<Build>> left;
    for (const Job& job : jobs) {
      if (job.build) left.push_back(job.build);
    }
    return left;
  }

  void compile(const std::function<bool()>& is_cancelled) override {
    is_cancelled_ = is_cancelled;
    std::vector<Job*> small;
    for (Job& job : jobs_) {
      if (!job.is_split()) small.push_back(&job);
    }
    try {
      if (small.size() > 1) compile_together(small);
    } catch (...) {
      // One by one, the error reaches only the op that causes it.
    }
    for (Job& job : jobs_) {
      try {
        compile_alone(job);
      } catch (...) {
        if (job.build) job.build->on_done(nullptr, std::current_exception());
      }
    }
  }

 private:
  struct Job : OpCode {
    bool is_split() const { return kiln::is_split(generated); }

    std::shared_ptr<Build> build;  ///< Null once it has ended.
    bool is_too_large = false;
  };

  bool has_code(const std::string& code_key) const {
    return std::ranges::any_of(jobs_, [&](const Job& job) { return job.entry.code_key == code_key; });
  }

  void log(LogEntry::Kind kind, const Job& job, std::size_t kernels, double seconds) const {
    if (compiler_.on_log_)
      compiler_.on_log_({kind, job.build->descriptor, kernels, seconds, job.build->in_background});
  }

  /// If it returns false, the build is to be put off.
  bool take_lease(const Job& job) {
    // If holders cannot store their results, waiting is useless. So after two waits a build compiles anyway.
    constexpr int most_waits = 2;
    Build& build = *job.build;
    const std::filesystem::path file = compiler_.disk_.lease_file();
    if (!leases_) leases_.emplace(file);
    if (leases_->take(job.entry.code_key) || build.times_put_off >= most_waits) return true;
    ++build.times_put_off;
    build.is_held_up = [&build, watch = cache::LeaseWatch(file, job.entry.code_key)]() mutable {
      const cache::LeaseWatch::State state = watch.poll();
      if (state == cache::LeaseWatch::State::stuck) build.times_put_off = most_waits;
      return state == cache::LeaseWatch::State::held;
    };
    return false;
  }

  bool end_from_plan(Job& job) {
    const Stopwatch watch;
    std::optional<Loader::Hit> hit = compiler_.loader_.load_plan(job.entry.key, job.entry.pinned);
    if (!hit) return false;
    if (hit->lacks_pin) fail(ErrorCode::io, "it is cached, but could not be pinned");
    job.entry = std::move(hit->entry);
    end_as_hit(job, std::move(*hit), watch, true);
    return true;
  }

  bool end_from_code(Job& job) {
    const Stopwatch watch;
    std::optional<Loader::Hit> hit = compiler_.loader_.load_code(job.generated.plan, job.entry.code_key);
    if (!hit) return false;
    const bool is_stored = store({&job}, hit->loaded.program.get());
    end_as_hit(job, std::move(*hit), watch, is_stored);
    return true;
  }

  /// Only what the driver takes is stored, with one transaction for each binary.
  void end_from_remote(std::vector<Job>& jobs, const std::function<bool()>& is_cancelled) {
    const Stopwatch watch;
    detail::RemoteTier& remote = *compiler_.remote_;
    std::vector<cache::PlanEntry> wanted(jobs.size());
    std::ranges::transform(jobs, wanted.begin(), &Job::entry);
    const std::vector<std::optional<cache::Fetched>> found = remote.fetch(
        wanted, [&](const std::string& key) { return compiler_.loader_.find_local_blob(key); }, is_cancelled,
        jobs[0].build->remote_compiles);

    std::map<std::size_t, Loader::Hit> hits;
    std::map<std::string, std::vector<std::size_t>> hits_by_blob;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      if (!found[i]) continue;
      if (std::optional<Loader::Hit> hit = compiler_.loader_.load_fetched(*found[i], remote.name())) {
        hits[i] = std::move(*hit);
        hits_by_blob[found[i]->entry.blob_key].push_back(i);
      } else {
        remote.distrust();
      }
    }
    const double seconds = watch.seconds() / static_cast<double>(jobs.size());
    for (const auto& [blob_key, places] : hits_by_blob) {
      std::vector<cache::PlanEntry> entries;
      for (const std::size_t i : places) entries.emplace_back(found[i]->entry).pinned = jobs[i].entry.pinned;
      const bool is_stored = compiler_.disk_.put(entries, found[places[0]]->blob.get(),
                                                 jobs[places[0]].build->goal != Goal::run);
      for (const std::size_t i : places) {
        counters_.cache_hits += hits[i].kernels;
        counters_.remote_hits += hits[i].kernels;
        log(LogEntry::Kind::remote_hit, jobs[i], hits[i].kernels, seconds);
        jobs[i].entry = found[i]->entry;
        end(jobs[i], std::move(hits[i].loaded), is_stored);
      }
    }
  }

  void end_as_hit(Job& job, Loader::Hit hit, const Stopwatch& watch, bool is_stored) {
    counters_.cache_hits += hit.kernels;
    log(hit.is_from_bundle ? LogEntry::Kind::bundle_hit : LogEntry::Kind::cache_hit, job, hit.kernels,
        watch.seconds());
    end(job, std::move(hit.loaded), is_stored);
  }

  void end(Job& job, LoadedPlan loaded, bool is_stored) const {
    std::unique_ptr<detail::Executable> executable;
    std::exception_ptr error;
    cache::CachedProgram* const copy = job.build->copy;
    if (copy != nullptr) {
      *copy = {{job.entry}, loaded.program ? loaded.program->blob : std::nullopt};
      copy->plans[0].blob_key = copy->blob ? copy->blob->key : "";
    }
    if (copy != nullptr && loaded.program && !copy->blob) {
      error = std::make_exception_ptr(Error(ErrorCode::device, "the driver gives no binaries"));
    } else if (job.build->goal == Goal::run) {
      executable = make_executable(compiler_.session_, std::move(loaded), tuning_behind(*job.build, job));
    } else if (!is_stored && copy == nullptr) {
      error = std::make_exception_ptr(Error(ErrorCode::io, "it could not be stored"));
    }
    std::exchange(job.build, nullptr)->on_done(std::move(executable), error);
  }

  bool uploads() const { return compiler_.remote_ && compiler_.remote_->takes_uploads(); }

  /// `program` is null for plans that launch nothing.
  bool store(const std::vector<Job*>& jobs, const Program* program) const {
    if (program != nullptr && !program->blob) return false;
    const cache::Blob* blob = program != nullptr ? &*program->blob : nullptr;
    std::vector<cache::PlanEntry> entries;
    for (const Job* job : jobs) entries.emplace_back(job->entry).blob_key = blob != nullptr ? blob->key : "";
    if (uploads()) {
      cache::CachedProgram cached{entries, program != nullptr ? program->blob : std::nullopt};
      std::erase_if(cached.plans, [](const cache::PlanEntry& entry) { return !entry.variant.empty(); });
      if (!cached.plans.empty()) compiler_.remote_->upload(std::move(cached));
    }
    return compiler_.disk_.put(entries, blob, jobs[0]->build->goal != Goal::run);
  }

  void compile_alone(Job& job) {
    while (job.build) {
      if (job.is_too_large) {
        code_maker_.halve_groups(*job.build, job);
        if (end_from_code(job)) return;
      }
      compile_together({&job});
    }
  }

  /// `parts` is the jobs' distinct code. A job that is split comes alone.
  ProgramSources sources_of(const std::vector<Job*>& jobs, const std::vector<const Generated*>& parts) const {
    const Build& first = *jobs[0]->build;
    ProgramSources request;
    if (jobs[0]->is_split()) {
      request.sources = split_sources(*parts[0], compiler_.target_);
      request.threads = first.takes_all_cores ? available_cores() : 1;
      request.is_cancelled = is_cancelled_;
    } else {
      request.sources = {joined_source(parts, compiler_.target_)};
    }
    for (const Job* job : jobs) {
      request.plans.push_back(&job->generated.plan);
      request.features.insert(job->generated.features.begin(), job->generated.features.end());
      request.wants_blob |= job->build->copy != nullptr;
    }
    request.wants_blob = request.wants_blob || compiler_.disk_.takes_writes() || uploads();
    if (compiler_.on_progress_) {
      request.on_progress = [this, in_background = first.in_background](std::size_t done, std::size_t total) {
        compiler_.on_progress_({done, total, in_background});
      };
    }
    return request;
  }

  /// Ends the jobs, except those whose groups are too large for the device.
  void compile_together(const std::vector<Job*>& jobs) {
    const Stopwatch watch;
    std::set<std::string> unseen;
    std::vector<const Generated*> parts;
    for (const Job* job : jobs) {
      if (unseen.insert(job->entry.code_key).second) parts.push_back(&job->generated);
    }
    const ProgramSources request = sources_of(jobs, parts);
    const auto [program, fits] = build_program(*compiler_.session_, request);

    std::vector<Job*> built;
    std::vector<LoadedPlan> plans;
    std::vector<std::string> code_keys;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      jobs[i]->is_too_large = !fits[i];
      if (!fits[i]) continue;
      built.push_back(jobs[i]);
      plans.push_back(bind_plan(jobs[i]->generated.plan, program));
      code_keys.push_back(jobs[i]->entry.code_key);
    }
    const double seconds = watch.seconds();
    counters_.compile_seconds += seconds;
    if (!program) return;
    if (request.wants_blob && !program->blob)
      compiler_.disk_.warn_once("new kernels will not be cached: the driver gives no binaries");
    compiler_.loader_.add(program, code_keys);
    const bool is_stored = store(built, program.get());

    for (std::size_t i = 0; i < built.size(); ++i) {
      const std::size_t kernels = built[i]->generated.kernels.size();
      const bool is_new = unseen.erase(built[i]->entry.code_key) > 0;
      (is_new ? counters_.compiled : counters_.cache_hits) += kernels;
      if (is_new)
        ++(built[i]->build->in_background ? counters_.background_compiles : counters_.blocking_compiles);
      log(is_new ? LogEntry::Kind::compiled : LogEntry::Kind::cache_hit, *built[i], kernels,
          is_new ? seconds / static_cast<double>(parts.size()) : 0);
      end(*built[i], std::move(plans[i]), is_stored);
    }
  }

  Compiler& compiler_;
  detail::AtomicCounters& counters_;
  CodeMaker code_maker_{*compiler_.session_, compiler_.disk_, compiler_.verdicts_};
  std::list<Job> jobs_;
  std::vector<Job> to_fetch_;
  std::optional<cache::Leases> leases_;
  std::function<bool()> is_cancelled_;
};

Compiler::Compiler(std::shared_ptr<Session> session, const DeviceInfo& device, const RuntimeOptions& options)
    : session_(std::move(session)),
      target_(session_->target),
      fingerprint_(detail::fingerprint_of(device)),
      has_compiler_(device.has_compiler),
      may_compile_(*options.may_compile && has_compiler_),
      on_log_(options.on_log),
      on_progress_(options.on_progress),
      disk_(options),
      loader_(*session_, disk_, may_compile_),
      verdicts_(*session_, disk_, fingerprint_, may_compile_, options.on_warning),
      remote_(detail::open_remote_tier(options)) {}

std::unique_ptr<detail::Batch> Compiler::start_batch() {
  return std::make_unique<SourceBatch>(*this);
}

bool Compiler::is_cached(const Descriptor& descriptor) {
  return disk_.holds(detail::keyed_entry(descriptor, fingerprint_).key);
}

std::string Compiler::export_bundle(List<Descriptor> descriptors, const cache::Sealer& sealer) {
  std::map<std::string, cache::CachedProgram> by_blob;
  std::set<std::string> keys;
  for (const Descriptor& descriptor : descriptors)
    keys.insert(detail::keyed_entry(descriptor, fingerprint_).key);
  for (const std::string& key : keys) {
    const std::optional<Loader::Hit> hit = loader_.load_plan(key, false);
    if (!hit)
      fail(ErrorCode::not_cached, "a bundle is made from the cache, which is off or cannot be written");
    cache::CachedProgram& program = by_blob[hit->entry.blob_key];
    program.plans.push_back(hit->entry);
    if (hit->loaded.program) program.blob = hit->loaded.program->blob;
  }
  cache::BundleWriter writer(sealer);
  for (const auto& [key, program] : by_blob)
    writer.add(program.plans, program.blob ? &*program.blob : nullptr);
  return std::move(writer).finish();
}

std::vector<Descriptor> Compiler::stored_with_names(const std::string& type) {
  std::vector<Descriptor> found;
  const std::string start = fmt::format(R"({{"type":"{}")", type);
  disk_.search([&](cache::Reader& layer) {
    // A stored descriptor's first name is always n0.
    for (const cache::PlanEntry& entry :
         layer.find_containing(fingerprint_, kernel_abi_version, {{start, "\"n0"}})) {
      try {
        found.push_back(Descriptor::parse(entry.descriptor));
      } catch (const Error&) {
        // Another version of Kiln may have stored it.
      }
    }
    return false;
  });
  return found;
}

}  // namespace kiln::opencl
