#include "generator/emit/words.h"

#include <fmt/format.h>

#include "generator/base/dtype.h"
#include "generator/emit/syntax.h"
#include "generator/schedule/geometry.h"

namespace kiln::emit {

std::string stream_function(Helpers& helpers) {
  return helpers.define("stream_word", "stream");
}

Word::Word(Helpers& helpers, DType dtype, std::int64_t lanes, Placement placement)
    : helpers_(helpers), dtype_(dtype), lanes_(lanes), placement_(placement) {}

std::int64_t Word::bytes() const {
  return lanes_ * bytes_of(dtype_);
}

bool Word::is_packed() const {
  return placement_ != Placement::tolerated && bytes_of(dtype_) < 4 && bytes() >= 4;
}

std::string Word::type() const {
  return is_packed() ? cl_word(bytes()) : cl_type(dtype_, lanes_);
}

std::string Word::unaligned_type() const {
  return helpers_.define("unaligned_" + type(), "unaligned", {{"type", type()}});
}

std::string Word::splat(const std::string& bits) const {
  const std::string lanes = cl_splat(dtype_, lanes_, bits);
  return is_packed() ? fmt::format("as_{}({})", type(), lanes) : lanes;
}

std::string Word::unpack(const std::string& word, const std::string& lanes) const {
  if (!is_packed()) return fmt::format("vstore{}({}, 0, {});\n", lanes_, word, lanes);
  const int per_word = 4 / bytes_of(dtype_);
  const std::string vector = cl_type(dtype_, lanes_);
  const std::string parts = cl_vector(cl_type(word_type(dtype_), lanes_), lanes_, [&](std::int64_t lane) {
    const std::string source = bytes() > 4 ? cl_lane("value", lane / per_word) : "value";
    const std::int64_t shift = lane % per_word * 8 * bytes_of(dtype_);
    return shift == 0 ? source : fmt::format("{} >> {}", source, shift);
  });
  const std::string result = is_signed_integer(dtype_) ? fmt::format("as_{}({})", vector, parts) : parts;
  const Values values{{"from", type()}, {"to", vector}, {"result", result}};
  return fmt::format("vstore{}({}({}), 0, {});\n", lanes_,
                     helpers_.define("unpack_" + vector, "repack", values), word, lanes);
}

std::string Word::pack(const std::string& lanes) const {
  std::string value = fmt::format("vload{}(0, {})", lanes_, lanes);
  if (!is_packed()) return value;
  const int per_word = 4 / bytes_of(dtype_);
  const std::string widen =
      is_signed_integer(dtype_) ? fmt::format("(uint)({})", cl_type(word_type(dtype_))) : "(uint)";
  const std::string result = cl_vector(type(), bytes() / 4, [&](std::int64_t word) {
    std::string text = widen + cl_lane("value", word * per_word);
    for (int part = 1; part < per_word; ++part) {
      text += fmt::format(" | {}{} << {}", widen, cl_lane("value", word * per_word + part),
                          part * 8 * bytes_of(dtype_));
    }
    return text;
  });
  const std::string vector = cl_type(dtype_, lanes_);
  const Values values{{"from", vector}, {"to", type()}, {"result", result}};
  return fmt::format("{}({})", helpers_.define("pack_" + vector, "repack", values), value);
}

std::string Word::load(const std::string& element) const {
  if (placement_ == Placement::tolerated)
    return fmt::format("((const __global {}*)&{})->lanes", unaligned_type(), element);
  return fmt::format("*(const __global {}*)&{}", type(), element);
}

std::string Word::load_elements(const std::string& element) const {
  return fmt::format("as_{}(vload{}(0, &{}))", type(), lanes_, element);
}

std::string Word::store_elements(const std::string& element, const std::string& word) const {
  return fmt::format("vstore{}(as_{}({}), 0, &{});\n", lanes_, cl_type(dtype_, lanes_), word, element);
}

bool Word::gains_from_shifting() const {
  return is_packed() && bytes() == word_bytes;
}

std::string Word::load_shifted(const std::string& pointer, const std::string& address,
                               const std::string& limit) const {
  const Values values{{"element", cl_type(dtype_)}, {"lanes", fmt::to_string(lanes_)}};
  const std::string function = helpers_.define("load_shifted_" + cl_type(dtype_), "load_shifted", values);
  return fmt::format("{}({}, {}, {})", function, pointer, address, limit);
}

std::string Word::store(const std::string& element, const std::string& word, bool streams) const {
  if (placement_ == Placement::tolerated) {
    const std::string target = fmt::format("(__global {}*)&{}", unaligned_type(), element);
    if (!streams || bytes() < word_bytes) return fmt::format("({})->lanes = {};\n", target, word);
    const Values values{{"type", type()}, {"unaligned", unaligned_type()}};
    return fmt::format("{}({}, {});\n", helpers_.define("stream_" + type(), "stream_anywhere", values),
                       target, word);
  }
  if (!streams || bytes() != word_bytes)
    return fmt::format("*(__global {}*)&{} = {};\n", type(), element, word);
  return fmt::format("{}((__global uint4*)&{}, {});\n", stream_function(helpers_), element,
                     type() == "uint4" ? word : "as_uint4(" + word + ")");
}

std::string Word::store_lanes(const std::string& element, const std::string& word, const std::string& from,
                              const std::string& to) const {
  const Values values{{"element", cl_type(dtype_)}, {"lanes", fmt::to_string(lanes_)}, {"word", type()}};
  const std::string function =
      helpers_.define("store_lanes_" + cl_type(dtype_, lanes_), "store_lanes", values);
  return fmt::format("{}(&{}, {}, {}, {});\n", function, element, word, from, to);
}

}  // namespace kiln::emit
