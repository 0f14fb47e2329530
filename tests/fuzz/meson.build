fuzz_targets = {
  'descriptor': {'sources': ['descriptor.cpp', 'json_mutation.cpp', 'source_properties.cpp'], 'cases': 1500},
  'npy': {'sources': ['npy.cpp'], 'cases': 10000},
}
fuzz_args = []
if opencl.found()
  fuzz_targets += {'bundle': {'sources': ['bundle.cpp', 'json_mutation.cpp'], 'uses': runtime_dep, 'cases': 600}}
endif
if importer_modules.length() > 0
  fuzz_targets += {'onnx': {
    'sources': ['model_mutation.cpp', 'model_seeds.cpp', 'onnx.cpp', 'source_properties.cpp'],
    'uses': [extraction_dep, model_dep, onnx_dep],
    'cases': 1500,
  }}
  fuzz_args += '-DKILN_HAS_ONNX'
  # The importer looks for its module beside the program.
  run_command('ln', '-sfn', '../../tools/onnx', meson.current_build_dir() / 'onnx', check: true)
endif

quick_sources = ['mutator.cpp', 'quick.cpp']
quick_uses = [test_support_dep]
foreach name, target : fuzz_targets
  quick_uses += target.get('uses', [])
  foreach source : target['sources']
    quick_sources += source in quick_sources ? [] : source
  endforeach
  if get_option('fuzzers')
    executable(f'fuzz-@name@', 'libfuzzer.cpp', 'mutator.cpp', target['sources'],
      # Only the product's coverage should steer the search.
      cpp_args: [f'-DKILN_FUZZ_TARGET=@name@_target', '-fno-sanitize=fuzzer-no-link'],
      link_args: '-fsanitize=fuzzer',
      link_depends: name == 'onnx' ? importer_modules : [],
      dependencies: [test_support_dep, target.get('uses', [])])
  endif
endforeach

quick_fuzz = executable('quick-fuzz', quick_sources,
  cpp_args: fuzz_args,
  link_depends: importer_modules,
  dependencies: quick_uses,
  override_options: ['optimization=0', 'unity_size=100'])
foreach name, target : fuzz_targets
  test(f'fuzz-@name@', quick_fuzz, args: [name, '--mutants', target['cases'].to_string()],
    workdir: meson.current_build_dir(), suite: 'fuzz', timeout: 300)
endforeach
