#include "onnx/value_info_reader.h"

#include <algorithm>

#include "onnx/tensor_reader.h"

namespace tenon::onnx {
namespace {

Dimension parse_dimension(ByteSpan message) {
  Dimension dimension;
  for (Fields field(message); field.next();) {
    if (field.tag() == proto::dimension::extent) dimension.extent = std::max<int64_t>(field.integer(), -1);
    if (field.tag() == proto::dimension::name) dimension.name = field.text();
  }
  return dimension;
}

std::vector<Dimension> parse_shape(ByteSpan message) {
  std::vector<Dimension> shape;
  for (Fields field(message); field.next();) {
    if (field.tag() == proto::shape::dimension) shape.push_back(parse_dimension(field.bytes()));
  }
  return shape;
}

void parse_tensor_type(ByteSpan message, ValueInfo& info) {
  for (Fields field(message); field.next();) {
    if (field.tag() == proto::tensor_type::shape) info.shape = parse_shape(field.bytes());
    if (field.tag() == proto::tensor_type::element) {
      const int64_t number = field.integer();
      info.type = data_type_from_onnx(number);
      if (!info.type && number != 0) info.other_type = describe_other_type(number);
    }
  }
}

void parse_type(ByteSpan message, ValueInfo& info) {
  for (Fields field(message); field.next();) {
    switch (field.tag()) {
      case proto::type::tensor: parse_tensor_type(field.bytes(), info); break;
      case proto::type::sequence: info.other_type = "a sequence"; break;
      case proto::type::map: info.other_type = "a map"; break;
      case proto::type::sparse_tensor: info.other_type = "a sparse tensor"; break;
      case proto::type::optional: info.other_type = "an optional"; break;
      default: break;
    }
  }
}

}  // namespace

ValueInfo parse_value_info(ByteSpan message) {
  ValueInfo info;
  for (Fields field(message); field.next();) {
    if (field.tag() == proto::value_info::name) info.name = field.text();
    if (field.tag() == proto::value_info::type) parse_type(field.bytes(), info);
  }
  if (info.shape) check_rank(info.shape->size(), info.name);
  return info;
}

}  // namespace tenon::onnx
