// The kernels' thread pool. TensorFlow's C API lends none.
#pragma once

#include <functional>

#include "index.h"

namespace pointasnl {

// Whether the op that this thread works on may round the factors of its matrix products. Tasks inherit it.
extern thread_local bool allows_bfloat16;

// Zero means TensorFlow's default: TF_NUM_INTRAOP_THREADS, or else every core that the process may use.
void set_thread_count(int count);

// How many threads to spread about `cycles` of work over. Waking one costs more than a small job does.
Index threads_for(Index cycles);

// Runs task(0) ... task(count - 1) and rethrows what they throw. Inside a task it uses the calling thread alone.
void parallel_for(Index count, Index threads, const std::function<void(Index)>& task);

// Cuts [0, count) into a few ranges a thread.
void parallel_ranges(Index count, Index cycles_each, const std::function<void(Range)>& task);

}  // namespace pointasnl
