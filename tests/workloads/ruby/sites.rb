# Work whose collections and large blocks come from known places: sites.rb METHOD.
require_relative "protocol"
require "zlib"

BLOCK = 1_000_000
PARENT = Process.pid

def churn(count)
  kept = []
  count.times do |number|
    node = [number.to_s, {}]
    kept << node if number % 3 == 0
  end
end

def collect_by_hand
  GC.start(full_mark: false)
  GC.start # by hand
end

def collections
  churn(600_000)
  collect_by_hand
end

def compaction
  kept = Array.new(100_000) { |number| "x" * (number % 200) }.select.with_index { _2.even? }
  GC.auto_compact = true
  GC.compact
  churn(100_000)
  witness.tap { kept.clear }
end

module Store
  class Shop
    def three
      "x" * (3 * BLOCK) # three
    end

    def self.one
      "x" * BLOCK # one
    end
  end
end

def mixed(rounds = 15)
  rounds.times do
    Store::Shop.new.three # calls three
    Store::Shop.one
  end
end

def threads
  Array.new(3) { Thread.new { mixed } }.each(&:join)
  nil
end

def ractors
  Warning[:experimental] = false
  workers = Array.new(2) { Ractor.new { mixed; churn(50_000); nil } }
  workers.each { |worker| worker.respond_to?(:take) ? worker.take : worker.join }
  nil
end

# The child answers the next request.
def forks
  if Process.pid != PARENT
    mixed
    collect_by_hand
  else
    # The child's first round may or may not be traced, so it must have no collection.
    GC.disable
    if (child = fork)
      Process.wait(child)
      exit!(0)
    end
  end
  Process.pid
end

# Allocates, and returns the stack that it did that from, as Ruby sees it.
def witness
  frames, = caller_locations(0), "x" * (20 * BLOCK)
  frames.map { |frame| [frame.label, frame.path, frame.lineno] }
end

module Größe
  def 大きさ = "abc".sub(/b/) { return [1].map { witness }.first }
end

class Winding
  include Größe

  define_method(:made) { 大きさ }

  def self.recurse(depth, &leaf) = depth.zero? ? leaf.call : recurse(depth - 1, &leaf)
end

# Through a method that is long enough for its lines to need several blocks of an index.
def winding
  steps = Array.new(300) { |number| "x = [x, #{number}].first\n" + "\n" * (number % 5) }.join
  source = "def generated(x)\n#{steps}Winding.recurse(40) { Winding.new.made }\nend"
  Object.class_eval(source, "/nowhere/generated.rb")
  generated(0)
end

def hot(leaf) = leaf ? witness : nil

def compiled
  1000.times { hot(false) }
  [false, true].map { |leaf| hot(leaf) }.last
end

def fiber = Fiber.new { witness }.resume

def deep = Winding.recurse(3000) { witness.size }

# Zlib's own library allocates, under a method of an extension.
def through_c
  Array.new(20) { Zlib::Deflate.new.close }.size
end

serve { send(ARGV[0]) }
