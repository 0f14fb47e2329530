runtime_includes = include_directories('include')

core_sources = files(
  'core/argument_check.cpp',
  'core/compile.cpp',
  'core/device_choice.cpp',
  'core/event.cpp',
  'core/index_checks.cpp',
  'core/ops.cpp',
  'core/plan.cpp',
  'core/profile.cpp',
  'core/profile_text.cpp',
  'core/replay.cpp',
  'core/runtime.cpp',
  'core/setting_text.cpp',
  'core/settings.cpp',
  'core/strided_copy.cpp',
  'core/taint.cpp',
  'core/tensor.cpp',
  'core/transfer.cpp',
  'cpu/algorithm_jobs.cpp',
  'cpu/attention_job.cpp',
  'cpu/backend.cpp',
  'cpu/bind.cpp',
  'cpu/byte_map.cpp',
  'cpu/check_job.cpp',
  'cpu/compute/combine.cpp',
  'cpu/compute/compute_job.cpp',
  'cpu/compute/fetch.cpp',
  'cpu/compute/fit.cpp',
  'cpu/compute/moves.cpp',
  'cpu/compute/picks.cpp',
  'cpu/compute/routine.cpp',
  'cpu/compute/select.cpp',
  'cpu/compute/tiling.cpp',
  'cpu/copy_job.cpp',
  'cpu/executable.cpp',
  'cpu/gather_job.cpp',
  'cpu/grid.cpp',
  'cpu/index_rule.cpp',
  'cpu/job_choice.cpp',
  'cpu/kernels.cpp',
  'cpu/memory.cpp',
  'cpu/named_executable.cpp',
  'cpu/one_hot_job.cpp',
  'cpu/patterns.cpp',
  'cpu/product/blocking.cpp',
  'cpu/product/boxes.cpp',
  'cpu/product/byte_products.cpp',
  'cpu/product/epilogue.cpp',
  'cpu/product/level_loader.cpp',
  'cpu/product/loader.cpp',
  'cpu/product/operand.cpp',
  'cpu/product/padding.cpp',
  'cpu/product/panel.cpp',
  'cpu/product/piece_packer.cpp',
  'cpu/product/prepack.cpp',
  'cpu/product/problem.cpp',
  'cpu/product/product_job.cpp',
  'cpu/product/sliding_job.cpp',
  'cpu/recording.cpp',
  'cpu/resample_job.cpp',
  'cpu/rounds.cpp',
  'cpu/scalar_moves.cpp',
  'cpu/slab_job.cpp',
  'cpu/thread_pool.cpp',
  'cpu/workspaces.cpp',
  'plans/build.cpp',
  'plans/compile_service.cpp',
  'plans/form_finder.cpp',
  'plans/manifest_recorder.cpp',
  'plans/plan_memo.cpp',
  'plans/tiers.cpp',
  'process/exit_hook.cpp',
  'process/fork_guard.cpp',
)
no_opencl_sources = files('opencl/absent.cpp')
opencl_sources = files(
  'caching/binary_container.cpp',
  'caching/cache_key.cpp',
  'caching/cache_layers.cpp',
  'caching/disk_cache.cpp',
  'caching/region_tunings.cpp',
  'caching/tuning_record.cpp',
  'opencl/backend.cpp',
  'opencl/bound_kernel.cpp',
  'opencl/cl.cpp',
  'opencl/code_maker.cpp',
  'opencl/command_buffer.cpp',
  'opencl/compiler.cpp',
  'opencl/device_facts.cpp',
  'opencl/device_target.cpp',
  'opencl/devices.cpp',
  'opencl/event_pool.cpp',
  'opencl/executable.cpp',
  'opencl/feature_check.cpp',
  'opencl/feature_verdicts.cpp',
  'opencl/images.cpp',
  'opencl/launch_contents.cpp',
  'opencl/library.cpp',
  'opencl/loader.cpp',
  'opencl/memory.cpp',
  'opencl/pending_uses.cpp',
  'opencl/program.cpp',
  'opencl/program_build.cpp',
  'opencl/ptx_assembler.cpp',
  'opencl/recording.cpp',
  'opencl/session.cpp',
  'opencl/shared_memory.cpp',
  'opencl/side_by_side.cpp',
  'opencl/transfer.cpp',
  'opencl/wait_list.cpp',
)
opencl_sources += has_remote ? files('remote/credentials.cpp', 'remote/tier.cpp') : files('remote/absent.cpp')

# Only this file may use AVX2.
avx2_sources = files('cpu/simd/avx2.cpp')
avx2_args = host_machine.cpu_family() == 'x86_64' ? ['-mavx2', '-mfma', '-mf16c'] : []
avx2_lib = static_library('kiln-avx2', avx2_sources,
  unity_padding.get(avx2_sources.length() % unity_size, []),
  cpp_args: avx2_args,
  include_directories: [root_includes, generator_includes],
  kwargs: library_part)

# Only this file may use AVX-512, or NEON's dot products.
extension_sources = files(host_machine.cpu_family() == 'aarch64' ? 'cpu/simd/neon_dot.cpp' : 'cpu/simd/avx512.cpp')
extension_args = {
  'x86_64': ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mavx512vnni'],
  'aarch64': ['-march=armv8.2-a+dotprod'],
}.get(host_machine.cpu_family(), [])
extension_lib = static_library('kiln-extension-microkernels', extension_sources,
  unity_padding.get(extension_sources.length() % unity_size, []),
  cpp_args: extension_args,
  include_directories: [root_includes, generator_includes],
  kwargs: library_part)

# These are unrolled by hand, so more optimization would only make them slower to build.
microkernel_sources = files('cpu/compute/scalar_steps.cpp', 'cpu/simd/neon.cpp', 'cpu/simd/portable.cpp')
microkernel_lib = static_library('kiln-microkernels', microkernel_sources,
  unity_padding.get(microkernel_sources.length() % unity_size, []),
  include_directories: runtime_includes,
  dependencies: generator_dep.partial_dependency(compile_args: true, includes: true),
  kwargs: library_part)

# Computes each op plainly. The tuner and the tests judge kernels by it.
reference_sources = files(
  'reference/array.cpp',
  'reference/attention.cpp',
  'reference/bilinear.cpp',
  'reference/conversion.cpp',
  'reference/elementwise.cpp',
  'reference/indexing.cpp',
  'reference/movement.cpp',
  'reference/network.cpp',
  'reference/ops.cpp',
  'reference/ordering.cpp',
  'reference/pools.cpp',
  'reference/products.cpp',
  'reference/random_inputs.cpp',
  'reference/reductions.cpp',
  'reference/reference.cpp',
  'reference/resize.cpp',
  'reference/windows.cpp',
)
reference_lib = static_library('kiln-reference', reference_sources,
  unity_padding.get(reference_sources.length() % unity_size, []),
  cpp_args: '-ftree-vectorize',
  dependencies: [generator_dep, threads],
  kwargs: library_part)

# OpenCL is loaded at run time.
opencl_uses = [opencl.partial_dependency(compile_args: true, includes: true), dependency('dl')]
runtime_uses = [generator_dep, threads, xxhash.partial_dependency(compile_args: true)] + (opencl.found() ? [cache_dep, opencl_uses] : [])
if is_android
  runtime_uses += cpp.find_library('log')
endif
runtime_sources = core_sources + (opencl.found() ? opencl_sources : no_opencl_sources)
runtime_lib = static_library('kiln-runtime', runtime_sources,
  unity_padding.get(runtime_sources.length() % unity_size, []),
  include_directories: runtime_includes,
  cpp_args: '-fno-semantic-interposition',
  link_whole: [avx2_lib, extension_lib, microkernel_lib],
  dependencies: runtime_uses,
  override_options: get_option('optimization') == '2' ? ['optimization=3'] : [],
  kwargs: library_part)

# A part of its own, so that a static link takes it and the reference only for a program that tunes.
tuning_sources = files('tuning/batch_timer.cpp', 'tuning/sizes.cpp')
tuning_sources += not opencl.found() ? files('tuning/absent.cpp') : files(
  'tuning/build_requests.cpp',
  'tuning/search.cpp',
  'tuning/session.cpp',
  'tuning/trial.cpp',
  'tuning/trial_compiler.cpp',
  'tuning/tune.cpp',
)
tuning_lib = static_library('kiln-tuning', tuning_sources,
  unity_padding.get(tuning_sources.length() % unity_size, []),
  include_directories: runtime_includes,
  link_with: [runtime_lib, reference_lib],
  dependencies: runtime_uses,
  kwargs: library_part)

# The project's own programs and tests also use headers that are not installed.
runtime_dep = declare_dependency(
  link_with: [tuning_lib, runtime_lib],
  include_directories: runtime_includes,
  dependencies: runtime_uses)

install_subdir('include/kiln', install_dir: get_option('includedir'))

subdir('model')
subdir('bindings/c')

# What libkiln is made of.
library_parts = [c_api_lib, c_model_lib, c_tuning_lib, model_parts, tuning_lib, reference_lib, runtime_lib, generator_lib, templates_lib] + (opencl.found() ? [cache_lib] : [])
subdir('package')
