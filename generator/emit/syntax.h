// OpenCL C spellings. Floats are held as their bits, so no kernel needs an extension.
#pragma once

#include <cstdint>
#include <string>

#include <kiln/types.h>

#include <vector>
#include "generator/ir/ir.h"

namespace kiln::emit {

std::string cl_type(DType dtype, std::int64_t lanes = 1);
/// The unsigned type that moves this many bytes, up to 16, in one access.
std::string cl_word(std::int64_t bytes);
/// A literal of exactly the scalar type.
std::string cl_literal(DType dtype, std::uint64_t bits);
/// `vector.sN`
std::string cl_lane(const std::string& vector, std::int64_t lane);
/// `scalar` in every lane.
std::string cl_splat(DType dtype, std::int64_t lanes, const std::string& scalar);

/// `(type)(item(0), item(1), ...)`, over several lines if it is long.
template <typename Item>
std::string cl_vector(const std::string& type, std::int64_t lanes, Item item) {
  std::string text = "(" + type + ")(";
  std::size_t line_start = 0;
  for (std::int64_t lane = 0; lane < lanes; ++lane) {
    const bool wraps = text.size() - line_start > 60;
    if (lane > 0) text += wraps ? ",\n" : ", ";
    if (wraps) line_start = text.size();
    text += item(lane);
  }
  return text + ")";
}

/// The conditions that are not empty, as one.
std::string all_hold(std::vector<std::string> conditions);
/// `code` if the condition holds, or always if that is empty.
std::string guarded(const std::string& condition, const std::string& code);

}  // namespace kiln::emit
