//$ A slot of a line of any length at any address.
// Vectors are aligned to the output. One that hangs over an end of its line moves inside,
// and stores only the lanes that are its own.
//$if own_target
(void)${own_target};  // Loads alone may not need it.
//$end
const ${index} skew = ${line} % VECTOR;
const ${index} begin = max(vector * VECTOR, skew) - skew;
const ${index} start = min(begin, ${length} - VECTOR);
const uint from = begin - start;
const uint to = min((vector + 1) * VECTOR - skew, ${length}) - start;
