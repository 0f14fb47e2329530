// Pads a list of sources; see unity_padding in the top meson.build.
