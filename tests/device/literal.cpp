#include "tests/device/literal.h"

#include <sstream>

#include "generator/base/access.h"
#include "generator/base/dtype.h"
#include "generator/json/spelling.h"

namespace kiln::test {
namespace {

struct Literal {
  TensorType type;
  reference::Bytes bytes;
  std::vector<bool> is_approximate;
};

Literal read_literal(const std::string& text) {
  std::istringstream words(text);
  std::string head;
  words >> head;
  Literal literal{{parse_dtype(head.substr(0, head.find('[')))}, {}, {}};
  TensorType& type = literal.type;
  std::istringstream shape(head.substr(head.find('[') + 1));
  for (std::int64_t extent = 0; shape.peek() != ']' && shape >> extent;
       shape.ignore(shape.peek() == ',' ? 1 : 0))
    type.dims.push_back(extent);
  if (Quantization scheme; shape.ignore(2) >> scheme.scale && shape.ignore() >> scheme.zero_point)
    type.quantization = scheme;
  for (std::string word; words >> word;) {
    literal.is_approximate.push_back(word[0] == '~');
    const char* number = word.c_str() + (word[0] == '~' ? 1 : 0);
    const std::uint64_t bits = is_float(type.dtype) ? to_bits(type.dtype, std::strtod(number, nullptr))
                                                    : std::strtoull(number, nullptr, 10);
    for (std::size_t i = 0; i < size_of(type.dtype); ++i)
      literal.bytes.push_back(static_cast<std::byte>(bits >> (8 * i)));
  }
  return literal;
}

Scalar element_of(const reference::Bytes& bytes, DType dtype, std::size_t i) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes[i * size_of(dtype)], size_of(dtype));
  return from_bits(dtype, bits);
}

}  // namespace

Tensor tensor_from(const std::string& literal) {
  const Literal read = read_literal(literal);
  return shared_runtime().upload(read.type, read.bytes);
}

testing::AssertionResult holds(const Tensor& tensor, const std::string& literal) {
  const Literal wanted = read_literal(literal);
  const reference::Bytes bytes = shared_runtime().download<std::byte>(tensor);
  TensorType type = tensor.type();
  type.strides.clear();
  if (type != wanted.type || bytes.size() != wanted.bytes.size())
    return testing::AssertionFailure() << "the tensor is " << to_string(type);
  for (std::size_t i = 0; i < wanted.is_approximate.size(); ++i) {
    const Scalar found = element_of(bytes, type.dtype, i);
    const Scalar right = element_of(wanted.bytes, type.dtype, i);
    if (spell(found) == spell(right)) continue;
    if (wanted.is_approximate[i]) {
      const double exact = std::get<double>(right);
      if (std::fabs(std::get<double>(found) - exact) <= 4e-6 * (exact == 0 ? 1 : std::fabs(exact))) continue;
    }
    return testing::AssertionFailure()
           << "element " << i << " is " << spell(found) << ", not " << spell(right);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult gives(const Op& op, const std::vector<std::string>& inputs,
                               const std::string& expected) {
  std::vector<Tensor> tensors;
  std::vector<TensorType> types;
  std::vector<reference::Bytes> arrays;
  for (const std::string& input : inputs) {
    types.push_back(tensors.emplace_back(tensor_from(input)).type());
    arrays.push_back(read_literal(input).bytes);
  }
  const reference::Array allowed =
      reference::evaluate(Descriptor::of(op, types), arrays, spell_descriptor(state_of(op), types))[0];
  if (const auto fault = reference::first_difference(read_literal(expected).bytes, allowed))
    return testing::AssertionFailure() << "by the reference, the expected " << *fault;
  return holds(shared_runtime().apply(op, tensors), expected);
}

}  // namespace kiln::test
