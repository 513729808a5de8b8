# player.c has the protocol. Only the leak is of objects too small to come from malloc.

SIZES = [1000, 8000, 300_000, 0].freeze

# A string takes one byte more than its capacity.
def site_small = String.new(capacity: SIZES[0] - 1)
def site_medium = String.new(capacity: SIZES[1] - 1)
def site_large = String.new(capacity: SIZES[2] - 1)
def site_leak = 100.times { $kept = [$kept] }

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def play(steps, at, deadline)
  calls = [0] * 4
  laps = 0
  while now < deadline
    site, count, work, pause = steps[at]
    count.times do
      # A round here takes ten times as long as a compiled one.
      (work / 10).times {}
      case site
      when 0 then site_small
      when 1 then site_medium
      when 2 then site_large
      else site_leak
      end
    end
    calls[site] += count
    sleep(pause / 1000.0) if pause > 0
    at = (laps += 1) * 997 % (1 + steps.size / 4) if (at += 1) == steps.size
  end
  calls
end

$stdout.sync = true
while (line = $stdin.gets)
  threads, length, *numbers = line.split.map(&:to_i)
  steps = numbers.each_slice(4).to_a
  # Threads take their stacks from malloc, so they start before the count does.
  deadlines = Queue.new
  others = (1...threads).map do |i|
    Thread.new { play(steps, i * steps.size / threads, deadlines.pop) }
  end
  Thread.pass until deadlines.num_waiting == others.size
  puts '{"ready": true}'
  $stdin.gets
  deadline = now + length / 1000.0
  others.each { deadlines << deadline }
  counts = [play(steps, 0, deadline), *others.map(&:value)]
  sites = counts.transpose.zip(SIZES).map { |calls, size| calls.sum * size }
  puts %({"bytes": #{sites.sum}, "sites": #{sites}})
end
