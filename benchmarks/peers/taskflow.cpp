// Taskflow: a static graph, run again and again by one executor. Any level turns on its profiler.
#include <numeric>
#include <taskflow/taskflow.hpp>

#include "harness.hpp"

// Closes the graph of `tasks` into a loop of `passes`, counted in `done`.
void repeat(tf::Taskflow& graph, const std::vector<tf::Task>& tasks, uint32_t passes, uint64_t& done) {
  std::vector<tf::Task> roots, sinks;
  for (tf::Task task : tasks) {
    if (task.num_predecessors() == 0) roots.push_back(task);
    if (task.num_successors() == 0) sinks.push_back(task);
  }
  // A condition chooses one successor. Only several roots need the dearer multi-condition.
  auto add_condition = [&](auto goes_on) {
    tf::SmallVector<int> all(roots.size());
    std::iota(all.begin(), all.end(), 0);
    tf::Task condition = roots.size() == 1
                             ? graph.emplace([=] { return goes_on() ? 0 : 1; })
                             : graph.emplace([=] { return goes_on() ? all : tf::SmallVector<int>{}; });
    for (tf::Task root : roots) condition.precede(root);
    return condition;
  };
  add_condition([&done] { return done = 0, true; });
  tf::Task until = add_condition([&done, passes] { return ++done < passes; });
  for (tf::Task sink : sinks) sink.precede(until);
}

int main() {
  Harness harness;
  const Request request = harness.request;
  tf::Executor executor(request.workers);
  tf::Taskflow graph;
  Slot counter{};

  harness.build([&] {
    std::vector<tf::Task> tasks;
    tasks.reserve(request.tasks);
    for (uint32_t i = 0; i < request.tasks; i++) {
      tasks.push_back(graph.emplace([slot = &harness.slots[i], steps = request.steps] { slot->run(steps); }));
      for (uint32_t from : harness.pattern[i]) tasks[from].precede(tasks[i]);
    }
    if (request.passes > 0) repeat(graph, tasks, request.passes, counter.runs);
  });

  auto profiler = request.level > 0 ? executor.make_observer<tf::TFProfObserver>() : nullptr;
  harness.measure([&] { executor.run(graph).wait(); },
                  [&] {
                    if (!profiler) return;
                    if (profiler->num_tasks() != request.tasks) fail("the profiler lost records");
                    profiler->clear();  // keeps its memory for the next run
                  });
}
