//$ Where a vector of a reduced row starts.
//$if line
const ${index} head = -${line} % VECTOR;
const ${index} whole = (${extent} - head) / VECTOR;
const ${index} start = head + min(vector, whole - 1) * VECTOR;
//$else
const ${index} start = vector * VECTOR;
const uint count = min(${extent} - start, (${index})VECTOR);
//$end
