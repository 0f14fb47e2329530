// Moving vectors between global memory and registers.
#pragma once

#include <cstdint>
#include <string>

#include <kiln/types.h>

#include "generator/emit/helpers.h"

namespace kiln::emit {

/// What is known of a vector's address.
enum class Placement {
  aligned,    ///< It is a multiple of the vector's size.
  anywhere,   ///< It is unknown, on a device where that is costly.
  tolerated,  ///< It is unknown, on a device that does not mind.
};

/// The name of a function that stores a `uint4` around the cache.
std::string stream_function(Helpers& helpers);

/// A vector as it travels. GPU compilers split accesses to vectors of 8- and 16-bit elements into many narrow
/// ones, so those travel as 32-bit words.
class Word {
 public:
  Word(Helpers& helpers, DType dtype, std::int64_t lanes, Placement placement);

  std::string type() const;
  std::int64_t bytes() const;
  std::string splat(const std::string& bits) const;
  /// Between a word and an array of its lanes. The first is a statement.
  std::string unpack(const std::string& word, const std::string& lanes) const;
  std::string pack(const std::string& lanes) const;

  /// The word that starts at `element`. It must not be `anywhere`.
  std::string load(const std::string& element) const;
  /// The same at any address, and the store that goes with it.
  std::string load_elements(const std::string& element) const;
  std::string store_elements(const std::string& element, const std::string& word) const;
  /// Whether a word at any address is better made of two aligned ones than of single elements.
  bool gains_from_shifting() const;
  /// `limit` is how many elements from `pointer` on may be read.
  std::string load_shifted(const std::string& pointer, const std::string& address,
                           const std::string& limit) const;

  /// `streams` is a hint to bypass the cache. The word must not be `anywhere`.
  std::string store(const std::string& element, const std::string& word, bool streams) const;
  /// Stores the lanes in [from, to), at any address.
  std::string store_lanes(const std::string& element, const std::string& word, const std::string& from,
                          const std::string& to) const;

 private:
  bool is_packed() const;
  std::string unaligned_type() const;

  Helpers& helpers_;
  DType dtype_;
  std::int64_t lanes_;
  Placement placement_;
};

}  // namespace kiln::emit
