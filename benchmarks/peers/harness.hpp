// What every C++ peer shares: the request, the task body, the timing loop and the reply.
// benches/peers/sample.rs describes the protocol, and the body mirrors laneway_kernels::shapes.
#pragma once

#include <malloc.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

[[noreturn]] inline void fail(const std::string& why) {
  std::fprintf(stderr, "%s\n", why.c_str());
  std::exit(1);
}

struct Request {
  uint32_t workers, steps, level, dependencies, warm_up, duration_ms, passes, tasks;

  uint32_t runs_of_each_task() const { return passes > 0 ? passes : 1; }
};

struct Predecessors {
  uint32_t count, tasks[3];

  const uint32_t* begin() const { return tasks; }
  const uint32_t* end() const { return tasks + count; }
};

struct alignas(64) Slot {
  uint64_t runs, stale_inputs, values[6];

  void read(const Slot& input) { stale_inputs += input.runs <= runs; }

  void run(uint32_t steps) {
    uint64_t x = values[0] | 1;
    for (uint32_t step = 0; step < steps; step++) x = (x ^ (x >> 29)) * 0x9e3779b97f4a7c15;
    for (uint64_t& value : values) value = x;
    runs++;
  }
};

class Harness {
 public:
  Request request;
  std::vector<Predecessors> pattern;
  std::vector<Slot> slots;

  Harness() {
    if (std::fread(&request, sizeof request, 1, stdin) != 1) fail("no request on standard input");
    pattern.resize(request.tasks);
    slots.resize(request.tasks);
    if (std::fread(pattern.data(), sizeof pattern[0], request.tasks, stdin) != request.tasks)
      fail("the pattern is cut short");
  }

  // Times the building of a graph. Memory is counted from here to the end of the last run.
  void build(auto&& build) {
    malloc_trim(0);
    if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush))
      fail("cannot reset the peak memory mark");
    baseline = status_bytes("RssAnon:");
    reply("build_ns", time_ns(build));
  }

  // Times `run` as often as requested, with an untimed `after` following each, and checks the slots.
  void measure(auto&& run, auto&& after) {
    uint64_t runs = 0;
    for (; runs < request.warm_up; runs++) run(), after();
    double spent = 0;
    do {
      double ns = time_ns(run);
      after();
      reply("run_ns", ns);
      spent += ns;
      runs++;
    } while (spent < request.duration_ms * 1e6);

    if (baseline > 0) {
      reply("peak_bytes", status_bytes("VmHWM:") - status_bytes("RssFile:") - baseline);
      malloc_trim(0);
      reply("retained_bytes", status_bytes("RssAnon:") - baseline);
    }
    for (const Slot& slot : slots) {
      if (slot.runs != runs * request.runs_of_each_task()) fail("a task did not run once in every pass of every run");
      if (slot.stale_inputs != 0) fail("a task ran before one of its predecessors");
    }
  }

  void measure(auto&& run) {
    measure(run, [] {});
  }

 private:
  double baseline = 0;

  void reply(const char* name, double total) const {
    std::printf("%s %f\n", name, total / request.tasks);
  }

  static double time_ns(auto&& work) {
    auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }

  static double status_bytes(const std::string& key) {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);)
      if (line.starts_with(key)) return std::stod(line.substr(key.size())) * 1024;
    fail("/proc/self/status has no " + key);
  }
};
