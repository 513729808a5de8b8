# A real program, by way of the standard library: it writes, parses and renders TOML and Markdown.
# Usage: documents.jl ROUNDS [SAMPLE_RATE | sites]
# With a rate it runs under Profile.Allocs. With `sites` it repeats one round, and ends by saying
# where Profile.Allocs finds that round's bytes, with no sampling.
using Markdown, Profile, Random, TOML
include("protocol.jl")

word() = randstring('a':'z', rand(2:9))
sentence() = join((rand() < 0.1 ? "**$(word())**" : word() for _ in 1:rand(5:25)), " ")
package() = Dict("name" => word(), "sizes" => rand(1:999, rand(1:9)), "summary" => sentence())

function documents(rounds)
    for _ in 1:rounds
        registry = Dict(word() => package() for _ in 1:rand(10:30))
        parsed = TOML.parse(sprint(TOML.print, registry))
        page = join(("# $name\n\n$(entry["summary"])\n" for (name, entry) in parsed), "\n")
        Markdown.html(Markdown.parse(page))
    end
end

const ROUNDS = parse(Int, ARGS[1])
const WANTS_SITES = "sites" in ARGS
const RATE = length(ARGS) > 1 && !WANTS_SITES ? parse(Float64, ARGS[2]) : 0.0

function same_round()
    Random.seed!(1)
    documents(1)
end

function work(rounds)
    RATE > 0 && Profile.Allocs.start(sample_rate = RATE)
    WANTS_SITES ? foreach(_ -> same_round(), 1:rounds) : documents(rounds)
    Profile.Allocs.stop()
end

"Where the runtime's C code allocates, the profiler leaves out the header and the rounding."
function slot_size(size)
    slot = Ref{Cint}(size)
    ccall(:jl_gc_classify_pools, Cint, (Csize_t, Ref{Cint}), size, slot)
    Int(slot[])
end

const FRAMES = Dict{Any,Vector{StackTraces.StackFrame}}()

function charge!(bytes, block)
    size = Int(block.size)
    for ip in Profile.Allocs.load_backtrace(block.backtrace)
        frame = last(get!(() -> StackTraces.lookup(ip), FRAMES, ip))
        frame.func === :jl_gc_alloc_ && (size = slot_size(size))
        frame.from_c && continue
        site = "$(basename(string(frame.file))):$(max(frame.line, 0))"
        return bytes[site] = get(bytes, site, 0) + size
    end
end

"Profile.Allocs.fetch() would name every frame of every stack, and take ten times as long."
function say_sites()
    Profile.Allocs.start(sample_rate = 1.0)
    same_round()
    Profile.Allocs.stop()
    results = ccall(:jl_fetch_alloc_profile, Profile.Allocs.RawResults, ())
    bytes = Dict{String,Int}()
    for i in 1:results.num_allocs
        charge!(bytes, unsafe_load(results.allocs, i))
    end
    say(sites = [Any[site, sum] for (site, sum) in bytes])
end

serve(() -> work(ROUNDS), () -> (work(WANTS_SITES ? 2 : 20); Profile.Allocs.clear()))
WANTS_SITES && say_sites()
