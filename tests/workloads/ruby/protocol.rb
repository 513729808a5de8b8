# Waits for a line, does some work, and prints the growth of GC.stat.
require "json"

def say(message)
  $stdout.syswrite(JSON.generate(message) + "\n")
end

# Whether it slept, waited for a CPU, or lost the CPU to a hypervisor.
def time_off_cpu
  Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) -
    Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)
end

def counters
  { minor: GC.stat(:minor_gc_count), major: GC.stat(:major_gc_count),
    collected: GC.stat(:total_freed_objects), cpu_ns: GC.total_time, off_cpu_ns: time_off_cpu }
end

# Disabling the collector finishes what it has begun, so nothing happens but during the work.
def serve
  GC.disable
  say(ready: Process.pid, version: RUBY_VERSION)
  while $stdin.gets
    before = counters
    GC.enable
    result = yield
    GC.disable
    say(pauses: counters.to_h { |name, count| [name, count - before[name]] }, result: result)
  end
  exit!(0)
end
