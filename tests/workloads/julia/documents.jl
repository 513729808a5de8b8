# A real program, by way of the standard library: it writes, parses and renders TOML and Markdown.
# Usage: documents.jl ROUNDS [SAMPLE_RATE [sites]]
# With a rate it runs under Profile.Allocs; with `sites` it ends by saying what that found.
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
const RATE = length(ARGS) > 1 ? parse(Float64, ARGS[2]) : 0.0

function work(rounds)
    RATE > 0 && Profile.Allocs.start(sample_rate = RATE)
    documents(rounds)
    Profile.Allocs.stop()
end

"Where the runtime's C code allocates, the profiler leaves out the header and the rounding."
function slot_size(block)
    any(frame -> frame.func === :jl_gc_alloc_, block.stacktrace) || return block.size
    slot = Ref{Cint}(block.size)
    ccall(:jl_gc_classify_pools, Cint, (Csize_t, Ref{Cint}), block.size, slot)
    Int(slot[])
end

function say_sites()
    bytes = Dict{String,Int}()
    for block in Profile.Allocs.fetch().allocs
        at = findfirst(frame -> !frame.from_c && !frame.inlined, block.stacktrace)
        isnothing(at) && continue
        frame = block.stacktrace[at]
        site = "$(basename(string(frame.file))):$(frame.line)"
        bytes[site] = get(bytes, site, 0) + slot_size(block)
    end
    say(sites = [Any[site, sum] for (site, sum) in bytes])
end

serve(() -> work(ROUNDS), () -> (work(20); Profile.Allocs.clear()))
"sites" in ARGS && say_sites()
