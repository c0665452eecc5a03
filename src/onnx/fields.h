#pragma once

#include <protozero/pbf_reader.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "onnx/proto.h"

namespace tenon::onnx {

using ByteSpan = std::span<const std::byte>;

/// Walks the fields of one message. Unlike protozero it checks wire types, and skips what is not read.
/// Malformed bytes throw a protozero::exception.
class Fields {
 public:
  explicit Fields(ByteSpan message)
      : reader_(reinterpret_cast<const char*>(message.data()), message.size()) {}

  bool next() {
    if (is_unread_) reader_.skip();
    is_unread_ = reader_.next();
    return is_unread_;
  }
  uint32_t tag() const { return reader_.tag(); }

  int64_t integer() { return take(Wire::varint).get_int64(); }
  float real() { return take(Wire::fixed32).get_float(); }
  std::string text() { return take(Wire::length_delimited).get_string(); }
  ByteSpan bytes() {
    const protozero::data_view view = take(Wire::length_delimited).get_view();
    return std::as_bytes(std::span(view.data(), view.size()));
  }

  /// Repeated numbers come packed, or one to a field.
  void append_to(std::vector<int64_t>& values) {
    if (!is_packed()) return values.push_back(integer());
    for (const int64_t value : take(Wire::length_delimited).get_packed_int64()) values.push_back(value);
  }
  void append_to(std::vector<float>& values) {
    if (!is_packed()) return values.push_back(real());
    for (const float value : take(Wire::length_delimited).get_packed_float()) values.push_back(value);
  }
  void append_to(std::vector<double>& values) {
    if (!is_packed()) return values.push_back(take(Wire::fixed64).get_double());
    for (const double value : take(Wire::length_delimited).get_packed_double()) values.push_back(value);
  }

  std::pair<std::string, std::string> key_and_value() {
    std::pair<std::string, std::string> entry;
    for (Fields field(bytes()); field.next();) {
      if (field.tag() == proto::entry::key) entry.first = field.text();
      if (field.tag() == proto::entry::value) entry.second = field.text();
    }
    return entry;
  }

 private:
  using Wire = protozero::pbf_wire_type;

  bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }
  protozero::pbf_reader& take(Wire expected) {
    if (reader_.wire_type() != expected) throw protozero::unknown_pbf_wire_type_exception();
    is_unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool is_unread_ = false;
};

}  // namespace tenon::onnx
