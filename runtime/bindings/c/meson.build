c_api_sources = files(
  'boundary.cpp',
  'compile.cpp',
  'descriptor.cpp',
  'event.cpp',
  'launch.cpp',
  'options.cpp',
  'profile.cpp',
  'runtime.cpp',
  'tensor.cpp',
  'types.cpp',
)
c_api_lib = static_library('kiln-c-api', c_api_sources,
  unity_padding.get(c_api_sources.length() % unity_size, []),
  include_directories: runtime_includes,
  dependencies: generator_dep.partial_dependency(compile_args: true, includes: true),
  kwargs: library_part)
# Apart from the rest, so that a static link takes the tuner only for a program that calls it.
c_tuning_lib = static_library('kiln-c-tuning', 'tuning.cpp',
  include_directories: runtime_includes,
  dependencies: generator_dep.partial_dependency(compile_args: true, includes: true),
  kwargs: library_part)
# The same for models.
c_model_lib = static_library('kiln-c-model', 'model.cpp',
  include_directories: runtime_includes,
  dependencies: generator_dep.partial_dependency(compile_args: true, includes: true),
  kwargs: library_part)
