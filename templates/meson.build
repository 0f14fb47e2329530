template_files = files(
  'broadcast.cl',
  'by_alignment.cl',
  'check.cl',
  'column_reduce.cl',
  'column_sweep.cl',
  'combine_lanes.cl',
  'find_piece.cl',
  'from_key.cl',
  'kernel.cl',
  'load_shifted.cl',
  'look_up.cl',
  'map.cl',
  'program.cl',
  'ragged_map.cl',
  'repack.cl',
  'report.cl',
  'rescale.cl',
  'row_reduce.cl',
  'serial_column_reduce.cl',
  'serial_map.cl',
  'serial_row_reduce.cl',
  'store_lanes.cl',
  'tables.cl',
  'tile.cl',
  'tile_block.cl',
  'tile_copy.cl',
  'tile_fill.cl',
  'tile_reduce.cl',
  'to_key.cl',
)

embedded_templates = custom_target('templates.cpp',
  input: template_files,
  output: 'templates.cpp',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'])

templates_lib = static_library('kiln-templates', embedded_templates, include_directories: root_includes)
templates_dep = declare_dependency(link_with: templates_lib, include_directories: root_includes)
