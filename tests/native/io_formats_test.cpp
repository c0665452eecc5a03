#include "native/io_formats.h"

#include "native/harness.h"

namespace tenon::native {
namespace {

struct Case {
  TensorFormat format;
  int64_t width;
  bool is_channels_last;
};

class Formats : public GraphTest, public testing::WithParamInterface<Case> {};

TEST_P(Formats, BothWaysFollowTheFormula) {
  const auto [format, width, is_channels_last] = GetParam();
  const bool is_volume =
      format == TensorFormat::dhwc8 || format == TensorFormat::cdhw32 || format == TensorFormat::dhwc;
  const Dims shape = is_volume ? Dims{2, 5, 2, 1, 3} : Dims{2, 5, 2, 3};
  const int64_t padded = (5 + width - 1) / width * width;
  Floats stored(2 * padded * 6);
  for (int64_t i = 0; i < 60; ++i) {
    const int64_t image = i / 30;
    const int64_t channel = i / 6 % 5;
    const int64_t pixel = i % 6;
    const int64_t within =
        is_channels_last ? pixel * padded + channel : (channel / width * 6 + pixel) * width + channel % width;
    stored[image * padded * 6 + within] = static_cast<float>(i + 1);
  }

  ir::Shape symbolic = ir::shape_of(shape);
  symbolic[1] = b.new_symbol("channels");
  b.output("plain_out", input("packed_in", symbolic));
  b.output("packed_out", input("plain_in", symbolic));
  apply_io_formats(b.graph(), {{"packed_in", {.format = format}}, {"packed_out", {.format = format}}});
  start().bind({counting(shape), counting(shape, 1)});
  const int64_t bytes = std::ssize(stored) * 4;
  const Memory in = device->allocate(bytes);
  const Memory out = device->allocate(bytes);
  device->copy(in.get(), stored.data(), bytes, nullptr);
  runner->addresses[0] = in.get();
  runner->addresses[3] = out.get();
  runner->enqueue();
  Floats written(stored.size());
  device->copy(written.data(), out.get(), bytes, nullptr);
  expect_close(runner->outputs()[0], counting(shape, 1), 0);
  EXPECT_EQ(written, stored);
}

INSTANTIATE_TEST_SUITE_P(
    All, Formats,
    testing::Values(Case{TensorFormat::chw2, 2, false}, Case{TensorFormat::chw4, 4, false},
                    Case{TensorFormat::chw16, 16, false}, Case{TensorFormat::chw32, 32, false},
                    Case{TensorFormat::cdhw32, 32, false}, Case{TensorFormat::hwc, 1, true},
                    Case{TensorFormat::hwc8, 8, true}, Case{TensorFormat::hwc16, 16, true},
                    Case{TensorFormat::dhwc, 1, true}, Case{TensorFormat::dhwc8, 8, true}));

TEST_F(GraphTest, PortsTakeTheTypesChosenAtBuild) {
  b.output("y", b.apply(ir::ScalarOp::neg, {input("x", {2})}));
  apply_io_formats(b.graph(), {{"x", {DataType::uint8}}, {"y", {DataType::int32}}});
  expect_close(start().run({Tensor::of({2}, std::vector<uint8_t>{1, 200})})[0],
               Tensor::of({2}, std::vector<int32_t>{-1, -200}));
}

TEST_F(GraphTest, FormatsThatCannotApplyAreNamed) {
  b.output("y", input("x", {2}));
  expect_error(Status::not_found, {"'z'", "x, y"}, [&] { apply_io_formats(b.graph(), {{"z", {}}}); });
  expect_error(Status::not_supported, {"'x'", "int4"}, [&] {
    apply_io_formats(b.graph(), {{"x", {DataType::int4}}});
  });
  expect_error(Status::invalid_argument, {"'y'", "chw4", "3"}, [&] {
    apply_io_formats(b.graph(), {{"y", {.format = TensorFormat::chw4}}});
  });
}

}  // namespace
}  // namespace tenon::native
