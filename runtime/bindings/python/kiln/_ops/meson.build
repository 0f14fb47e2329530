op_files = ['__init__.py', 'axis.py', 'conversion.py', 'elementwise.py', 'indexing.py', 'movement.py', 'reductions.py']
python.install_sources(op_files, subdir: 'kiln/_ops')
foreach file : op_files
  import('fs').copyfile(file)
endforeach
