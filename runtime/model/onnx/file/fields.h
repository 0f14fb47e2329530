// The field numbers of onnx.proto, and a message as a range of fields.
#pragma once

#include <string_view>
#include <vector>

#include <protozero/pbf_reader.hpp>

namespace kiln::importer::proto {

// clang-format off
namespace model { enum : unsigned { ir_version = 1, graph = 7, opset_import = 8, functions = 25 }; }
namespace opset { enum : unsigned { domain = 1, version = 2 }; }
namespace graph {
enum : unsigned { node = 1, initializer = 5, input = 11, output = 12, value_info = 13, sparse_initializer = 15 };
}
namespace function {
enum : unsigned { name = 1, input = 4, output = 5, node = 7, opset_import = 9, domain = 10, attribute_proto = 11,
                  overload = 13 };
}
namespace node {
enum : unsigned { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8 };
}
namespace attribute {
enum : unsigned { name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9, type = 20, ref_attr_name = 21 };
}
namespace attribute_type { enum : int { real = 1, integer, text, tensor, graph, reals, integers, texts }; }
namespace tensor {
enum : unsigned { dims = 1, data_type = 2, float_data = 4, int32_data = 5, int64_data = 7, name = 8, raw_data = 9,
                  double_data = 10, uint64_data = 11, external_data = 13, data_location = 14 };
}
namespace sparse_tensor { enum : unsigned { values = 1, dims = 3 }; }
namespace entry { enum : unsigned { key = 1, value = 2 }; }
namespace value_info { enum : unsigned { name = 1, type = 2 }; }
namespace type { enum : unsigned { tensor_type = 1 }; }
namespace tensor_type { enum : unsigned { elem_type = 1, shape = 2 }; }
namespace shape { enum : unsigned { dim = 1 }; }
namespace dimension { enum : unsigned { dim_value = 1, dim_param = 2 }; }
// clang-format on

/// A view of a serialized message. Each method throws protozero::exception if it is damaged.
class Message {
 public:
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  /// The texts or messages of a repeated field.
  std::vector<std::string_view> all(unsigned field) const {
    std::vector<std::string_view> found;
    for (auto reader = start(); reader.next(field, Wire::length_delimited);) {
      const protozero::data_view view = reader.get_view();
      found.emplace_back(view.data(), view.size());
    }
    return found;
  }
  bool has(unsigned field) const { return start().next(field); }
  /// Of a field that is written twice, the last counts.
  std::string_view text(unsigned field) const { return last_or(all(field), std::string_view()); }
  Message message(unsigned field) const { return Message(text(field)); }
  std::int64_t integer(unsigned field) const { return last_or<std::int64_t>(integers(field), 0); }
  float real(unsigned field) const { return last_or(floats(field), 0.0F); }

  std::vector<std::int64_t> integers(unsigned field) const {
    return numbers(field, Wire::varint, &Reader::get_int64, &Reader::get_packed_int64);
  }
  std::vector<float> floats(unsigned field) const {
    return numbers(field, Wire::fixed32, &Reader::get_float, &Reader::get_packed_float);
  }
  std::vector<double> doubles(unsigned field) const {
    return numbers(field, Wire::fixed64, &Reader::get_double, &Reader::get_packed_double);
  }

 private:
  using Reader = protozero::pbf_reader;
  using Wire = protozero::pbf_wire_type;

  Reader start() const { return {bytes_.data(), bytes_.size()}; }

  template <typename Value>
  static Value last_or(const std::vector<Value>& values, Value fallback) {
    return values.empty() ? fallback : values.back();
  }

  /// Writers may pack a list of numbers, or repeat its field.
  template <typename Number, typename Packed>
  std::vector<Number> numbers(unsigned field, Wire wire, Number (Reader::*one)(),
                              Packed (Reader::*many)()) const {
    std::vector<Number> found;
    for (auto reader = start(); reader.next(field);) {
      if (reader.wire_type() == wire) {
        found.push_back((reader.*one)());
      } else if (reader.wire_type() == Wire::length_delimited) {
        for (const Number number : (reader.*many)()) found.push_back(number);
      } else {
        reader.skip();
      }
    }
    return found;
  }

  std::string_view bytes_;
};

}  // namespace kiln::importer::proto
