#include <algorithm>

#include "cpu/chain.h"
#include "cpu/loops.h"
#include "cpu/reduction.h"
#include "cpu/window.h"

namespace tenon::cpu {
namespace {

/// Combines the channel vectors of a window's taps, for input and output of one register type.
class Pooler {
 public:
  Pooler(const ir::Pool& op, const Window& window, const Site& site)
      : pool_(site.pool),
        kind_(op.kind),
        counts_padding_(op.counts_padding),
        type_(site.outputs[0].type),
        element_size_(byte_size(type_)),
        channels_(site.outputs[0].shape[1]),
        regions_(find_regions(window, site.inputs[0], site.outputs[0])),
        combine_(find_loop(combiner_of(kind_), type_)),
        divide_(kind_ == ir::Reduction::mean ? find_loop(ir::ScalarOp::div, type_) : nullptr) {}

  void operator()(const Arguments& arguments) const {
    for (const Region& region : regions_) {
      const int64_t cycles = std::ssize(region.segments) * (10 + channels_ / 4);
      pool_->for_ranges(region.positions.size(), cycles, [&](int64_t begin, int64_t end, int /*worker*/) {
        for (int64_t channel = 0; channel < channels_; channel += kChannelBlock) {
          run(region, begin, end, channel, arguments);
        }
      });
    }
  }

 private:
  static constexpr int64_t kChannelBlock = 1024;

  void run(const Region& region, int64_t begin, int64_t end, int64_t channel,
           const Arguments& arguments) const {
    const int64_t count = std::min(kChannelBlock, channels_ - channel);
    const std::vector<Segment>& taps = region.segments;
    alignas(64) char identity[kChannelBlock * sizeof(double)];
    alignas(64) char divisor[kChannelBlock * sizeof(double)];
    if (taps.size() < 2) fill_identity(identity, count, kind_, type_);
    if (divide_ != nullptr) {
      const int64_t tap_count = counts_padding_ ? region.padded_taps : std::ssize(taps);
      uint64_t converted = 0;
      find_cast(DataType::int64, type_)(&converted, &tap_count, nullptr, nullptr, 1);
      vector_kernels().copy({divisor, 0, 1}, {&converted, 0, 0}, 1, count, element_size_);
    }
    for (int64_t position = begin; position < end; ++position) {
      const int64_t start = region.positions.offset(0, position) + channel;
      const auto tap = [&](size_t index) {
        return index < taps.size()
                   ? advance(arguments.operands[0], (start + taps[index].left) * element_size_)
                   : identity;
      };
      const int64_t offset = region.output_offset + region.positions.offset(1, position) + channel;
      void* const out = advance(arguments.operands[1], offset * element_size_);
      combine_(out, tap(0), tap(1), nullptr, count);
      for (size_t index = 2; index < taps.size(); ++index) combine_(out, out, tap(index), nullptr, count);
      if (divide_ != nullptr) divide_(out, out, divisor, nullptr, count);
    }
  }

  std::shared_ptr<ThreadPool> pool_;
  ir::Reduction kind_;
  bool counts_padding_;
  DataType type_;
  int64_t element_size_;
  int64_t channels_;
  std::vector<Region> regions_;
  Loop combine_;
  Loop divide_;
};

}  // namespace

LaunchPointer bind(const ir::Pool& op, const Site& site, ir::SymbolValues symbols) {
  Chain chain(site);
  const DataType type = ir::register_type(site.inputs[0].type);
  chain.add({chain.converted(chain.input(0), type)}, chain.result(type), [&](const Site& step) {
    return make_launch(Pooler(op, Window(op.window, symbols, false), step));
  });
  return chain.finish();
}

}  // namespace tenon::cpu
