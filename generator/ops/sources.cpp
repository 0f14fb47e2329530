// The nodes that have no inputs, which only a graph may have.
#include "generator/base/dtype.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

void lower_constant(OpContext& op) {
  const ValueType type{parse_dtype(op.given<std::string>("dtype")), op.extents("dims")};
  op.record("dtype", op.given<std::string>("dtype"));
  op.record("dims", type.dims);
  op.set_outputs({type});
  op.add_result(op.flow().constant("number", type.dtype, op.stored_value("value", type.dtype), type.dims));
}

void lower_iota(OpContext& op) {
  const flow::Dims dims = op.extents("dims");
  op.record("dims", dims);
  const int axis = op.axis(dims.size());
  op.set_outputs({{DType::i64, dims}});
  op.add_result(op.flow().position("position", DType::i64, dims, axis));
}

void lower_extents(OpContext& op) {
  flow::Builder& flow = op.flow();
  const Extents sizes = op.extents("sizes");
  if (sizes.empty()) refuse_key("sizes", "sizes must have from 1 to {} entries, not 0", max_tensors);
  op.record("sizes", sizes);
  op.set_outputs({{DType::i64, {std::ssize(sizes)}}});
  std::vector<flow::ValueId> elements;
  for (const Extent& size : sizes) {
    // An amount is never negative.
    const Extent above = size.is_fixed() ? size : positive_part(size);
    flow::ValueId element = flow.amount("extent", DType::i64, above);
    if (above != size)
      element = flow.apply("extent", ir::Op::sub, {element, flow.amount("extent", DType::i64, above - size)});
    elements.push_back(flow.broadcast(element, {1}));
  }
  op.add_result(elements.size() == 1 ? elements[0] : flow.concat(elements, 0));
}

}  // namespace

OpList source_ops() {
  const Attribute dims = attribute::extents("dims", "The extent of each axis.").from(0);
  return {{"constant",
           "The same value in every element, baked into the code. Without dims it has rank 0.",
           OpFamily::source,
           {},
           {attribute::dtype("dtype", "The type of each element.").required(), dims,
            attribute::element("value", "The stored value.").required()},
           lower_constant},
          {"iota",
           "Each element's index along the axis, as i64.",
           OpFamily::source,
           {},
           {dims.required(), attribute::axis(0, "The axis that is counted.")},
           lower_iota},
          {"extents",
           "The values that formulas have at launch, as a list of i64.",
           OpFamily::source,
           {},
           {attribute::extents("sizes", R"(For example `["batch", "seq - 1", 8]`.)")
                .required()
                .for_each_tensor()},
           lower_extents}};
}

}  // namespace kiln
