# The execution provider. Releases, conda-forge and distributions each keep the headers somewhere else.
onnxruntime_root = get_option('onnxruntime_root') == '' ? '/usr' : get_option('onnxruntime_root')
onnxruntime_flags = ['-DORT_API_MANUAL_INIT']
foreach folder : ['include', 'include/onnxruntime', 'include/onnxruntime/core/session']
  onnxruntime_flags += '-idirafter' + onnxruntime_root / folder
endforeach
has_provider = cpp.has_header_symbol('onnxruntime_c_api.h', 'OrtKernelRegistry', args: onnxruntime_flags,
  required: get_option('onnxruntime'))
if not has_provider
  subdir_done()
endif

provider_sources = files(
  'capability.cpp',
  'compiled_model.cpp',
  'device.cpp',
  'device_memory.cpp',
  'factory.cpp',
  'fused_node.cpp',
  'graph_reader.cpp',
  'provider.cpp',
  'settings.cpp',
  'transfers.cpp',
  'worth.cpp',
)
provider_part = static_library('kiln-provider', provider_sources,
  unity_padding.get(provider_sources.length() % unity_size, []),
  cpp_args: onnxruntime_flags,
  dependencies: model_dep,
  kwargs: library_part)
# It holds its own copy of Kiln, which stays loaded as libkiln does.
provider_exports = meson.current_source_dir() / 'exports.map'
provider_library = {
  'link_whole': provider_part,
  'dependencies': model_dep,
  'link_args': [f'-Wl,--version-script=@provider_exports@', '-Wl,-z,nodelete'],
  'link_depends': provider_exports,
  'install': true,
}
provider = shared_library('kiln_onnxruntime', kwargs: provider_library)
