#include "workers.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <span>
#include <system_error>

namespace tenon::conformance {
namespace {

struct Slot {
  std::atomic<pid_t> worker;  ///< 0 until one takes the case.
  bool is_done;
  Outcome outcome;
};

template <class T>
T checked(T result, T failure, const char* call) {
  if (result == failure) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

Verdict verdict_on_death(int status) {
  if (!WIFSIGNALED(status)) return {Outcome::crashed, "exit status " + std::to_string(WEXITSTATUS(status))};
  if (WTERMSIG(status) == SIGALRM) return {Outcome::hung, "no answer in time"};
  return {Outcome::crashed, strsignal(WTERMSIG(status))};
}

}  // namespace

std::vector<Outcome> run_in_workers(size_t count, int jobs, unsigned timeout_seconds,
                                    const std::function<Verdict(size_t)>& work,
                                    const std::function<void(size_t, const Verdict&)>& report) {
  const size_t bytes = count * sizeof(Slot);
  void* shared = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const std::span slots(static_cast<Slot*>(checked(shared, MAP_FAILED, "mmap")), count);

  const auto finish = [&](size_t index, const Verdict& verdict) {
    slots[index].outcome = verdict.outcome;
    slots[index].is_done = true;
    report(index, verdict);
  };
  const auto start_worker = [&] {
    if (slots.back().worker != 0 || checked(fork(), -1, "fork") != 0) return;
    for (size_t index = 0; index < count; ++index) {
      pid_t nobody = 0;
      if (!slots[index].worker.compare_exchange_strong(nobody, getpid())) continue;
      alarm(timeout_seconds);
      finish(index, work(index));
      // A fault on a GPU spoils every later call in its process.
      if (slots[index].outcome == Outcome::error) break;
    }
    std::exit(0);
  };

  std::vector<Outcome> outcomes;
  for (int job = 0; job < jobs; ++job) start_worker();
  int status = 0;
  for (pid_t ended = 0; (ended = wait(&status)) > 0; start_worker()) {
    if (status == 0) continue;
    size_t index = 0;
    while (index < count && (slots[index].worker != ended || slots[index].is_done)) ++index;
    if (index < count) {
      finish(index, verdict_on_death(status));
    } else {
      outcomes.push_back(Outcome::crashed);
    }
  }
  for (const Slot& slot : slots) outcomes.push_back(slot.is_done ? slot.outcome : Outcome::crashed);
  munmap(shared, bytes);
  return outcomes;
}

}  // namespace tenon::conformance
