subdir('shell')

tools_common_dep = declare_dependency(
  link_with: static_library('kiln-tools-common',
    files('common/files.cpp', 'common/messages.cpp', 'common/npy.cpp', 'common/output_files.cpp', 'common/program.cpp',
      'common/progress_bar.cpp'),
    include_directories: runtime_includes,
    link_with: reference_lib,
    dependencies: generator_dep),
  dependencies: generator_dep)

model_files_dep = declare_dependency(
  link_with: static_library('kiln-model-files',
    files('common/model_arguments.cpp', 'common/model_file.cpp', 'common/model_outputs.cpp', 'common/sample_inputs.cpp'),
    dependencies: [tools_common_dep, model_dep],
    override_options: ['optimization=1']),
  dependencies: model_dep)

if get_option('gen_kernel')
  # libclang stays out of every program that opens a device: beside a driver built on another LLVM, it crashes.
  llvm_root = get_option('llvm_root')
  if llvm_root == ''
    foreach version : range(11, 40)
      if import('fs').exists(f'/usr/lib/llvm-@version@/include/clang-c/Index.h')
        llvm_root = f'/usr/lib/llvm-@version@'
      endif
    endforeach
    llvm_root = llvm_root == '' ? '/usr' : llvm_root
  endif
  libclang = declare_dependency(
    dependencies: [cpp.find_library('clang', dirs: llvm_root / 'lib'), dependency('dl')],
    compile_args: ['-idirafter', llvm_root / 'include'])
  source_check_dep = declare_dependency(
    link_with: static_library('kiln-source-check', 'gen_kernel/source_check.cpp',
      cpp_args: f'-DKILN_LLVM_ROOT="@llvm_root@"',
      dependencies: [generator_dep, libclang]),
    dependencies: libclang)

  gen_kernel = executable('gen-kernel', files('gen_kernel/descriptor_flags.cpp', 'gen_kernel/main.cpp', 'gen_kernel/vocabulary.cpp'),
    dependencies: [tools_common_dep, model_files_dep, source_check_dep, shell_dep],
    override_options: ['optimization=1'],
    install_rpath: llvm_root == '/usr' ? '' : llvm_root / 'lib',
    install: true)
endif

subdir('onnx')

skeleton_cases_lib = static_library('kiln-skeleton-cases',
  files('tuning/algorithm_cases.cpp', 'tuning/device_cases.cpp', 'tuning/product_cases.cpp', 'tuning/skeleton_cases.cpp'),
  dependencies: generator_dep,
  override_options: ['optimization=0'])

bench_dep = declare_dependency(
  link_with: static_library('kiln-bench',
    files('bench/baselines.cpp', 'bench/bench_case.cpp', 'bench/command.cpp', 'bench/model_bench.cpp', 'bench/named_extent.cpp', 'bench/repetition.cpp', 'bench/timing.cpp', 'bench/unfused_graph.cpp'),
    opencl.found() ? files('bench/opencl_baselines.cpp') : [],
    dependencies: [tools_common_dep, model_files_dep]))

kernel_flags = files('cli/absent.cpp')
kernel_commands_dep = declare_dependency()
if opencl.found()
  subdir('fleet')
  deploy_lib = static_library('kiln-deploy',
    files(
      'common/child_messages.cpp',
      'common/child_process.cpp',
      'deploy/bundles.cpp',
      'deploy/cache_access.cpp',
      'deploy/chosen_device.cpp',
      'deploy/explain.cpp',
      'deploy/interrupts.cpp',
      'deploy/manifest.cpp',
      'deploy/prewarm.cpp',
      'deploy/suspect_binaries.cpp',
      'deploy/transfer.cpp',
      'deploy/upkeep.cpp',
      'deploy/wording.cpp',
      'deploy/workers.cpp',
    ),
    fleet_sources,
    dependencies: [tools_common_dep, runtime_dep, extraction_dep, model_files_dep, fleet_uses],
    override_options: ['optimization=1', 'unity_size=32'])
  trials_lib = static_library('kiln-trials',
    files(
      'tuning/layer_check.cpp',
      'tuning/model_example.cpp',
      'tuning/report.cpp',
      'tuning/sample_models.cpp',
      'tuning/selftest.cpp',
      'tuning/sized_ops.cpp',
      'tuning/supervised_work.cpp',
      'tuning/supervision.cpp',
      'tuning/tune.cpp',
    ),
    link_with: [deploy_lib, skeleton_cases_lib],
    dependencies: [tools_common_dep, runtime_dep, bench_dep],
    override_options: ['optimization=0'])
  kernel_flags = files('cli/fleet_flags.cpp', 'cli/kernel_flags.cpp', 'cli/tuning_flags.cpp')
  kernel_commands_dep = declare_dependency(link_with: [deploy_lib, trials_lib])
  executable('time-start', 'bench/time_start.cpp', dependencies: kiln_dep)
endif

kiln_program = executable('kiln',
  files('cli/command_line.cpp', 'cli/devices.cpp', 'cli/extract.cpp', 'cli/flags.cpp', 'cli/main.cpp', 'cli/run.cpp'),
  files('cli/input_arrays.cpp', 'cli/profile.cpp'),
  kernel_flags,
  dependencies: [tools_common_dep, runtime_dep, extraction_dep, model_files_dep, bench_dep, kernel_commands_dep, shell_dep],
  link_depends: importer_modules,
  override_options: ['optimization=1'],
  install: true)

executable('loop-bench', files('bench/decode_loop.cpp', 'bench/loops.cpp', 'bench/replay_loop.cpp'),
  dependencies: [tools_common_dep, runtime_dep],
  override_options: ['optimization=1'])
executable('planning-bench', 'bench/planning.cpp', dependencies: tools_common_dep)

executable('sentence-similarity', 'examples/sentence_similarity.cpp', dependencies: kiln_dep)
embedding_example = executable('embedding-lookup', 'examples/embedding_lookup.cpp', dependencies: kiln_dep)
