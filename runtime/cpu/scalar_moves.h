// The moves of kernels.h as plain loops. The vector ones hand these whatever is shorter than a vector.
#pragma once

#include "runtime/cpu/kernels.h"

namespace kiln::cpu::scalar {

void copy_rows(const Rows& rows, std::size_t bytes);
void copy_slices(const Slices& slices);
void join(Byte* target, const Strand* strands, std::size_t count, std::size_t first, std::size_t rows);
void fill(Byte* target, std::size_t bytes, std::uint64_t pattern);
void look_up(const Rows& rows, std::size_t bytes, const ByteMap& map, bool streams);
void pick(const Run& run, const Byte* source, const std::uint16_t* places, std::size_t size);
void shuffle(const Rows& rows, const Shuffle& order);

}  // namespace kiln::cpu::scalar
