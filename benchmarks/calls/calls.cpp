// Prints the microseconds of one run from C++ and from C. See compare.py.
#include <chrono>
#include <iostream>
#include <limits>

#include "tenon/tenon.h"
#include "tenon/tenon_c.h"

namespace {

double best_us(int calls, const auto& call) {
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 300; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count() / calls);
  }
  return best;
}

void check(tenon_status status) {
  if (status != TENON_OK) throw std::runtime_error(tenon_last_error());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int calls = std::stoi(argv[3]);
  {
    tenon::Context context = tenon::Engine::load(argv[1]).create_context();
    const tenon::NamedTensors inputs = tenon::load_tensors(argv[2]);
    std::cout << "C++ " << best_us(calls, [&] { context.run(inputs); }) << '\n';
  }
  tenon_engine* engine = nullptr;
  tenon_context* context = nullptr;
  tenon_tensors* inputs = nullptr;
  check(tenon_engine_load(argv[1], nullptr, nullptr, &engine));
  check(tenon_engine_create_context(engine, nullptr, &context));
  check(tenon_load_tensors(argv[2], &inputs));
  const auto run = [&] {
    tenon_tensors* outputs = nullptr;
    check(tenon_context_run(context, tenon_tensors_items(inputs), tenon_tensors_count(inputs), &outputs));
    tenon_release(outputs);
  };
  std::cout << "C " << best_us(calls, run) << '\n';
  for (void* handle : std::initializer_list<void*>{engine, context, inputs}) tenon_release(handle);
}
