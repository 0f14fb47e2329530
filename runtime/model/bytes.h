#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace kiln {

/// Read-only bytes at any address, with whatever keeps them there.
struct Bytes {
  static Bytes of(std::string own) {
    const auto held = std::make_shared<const std::string>(std::move(own));
    return {*held, held};
  }

  std::string_view view;
  std::shared_ptr<const void> owner = {};
};

/// Gives a tensor's dense elements. Weights are not read until something needs them.
using Loader = std::function<Bytes()>;

/// The elements of one of a model's own tensors. Its address identifies the tensor.
struct TensorData {
  Bytes read() {
    ++reads;
    return load();
  }

  Loader load;
  std::size_t reads = 0;
};

inline Loader loader_of(const std::shared_ptr<TensorData>& data) {
  return [data] { return data->read(); };
}

}  // namespace kiln
