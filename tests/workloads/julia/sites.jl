# Sites whose shares are known. Usage: sites.jl SCENE ROUNDS
include("protocol.jl")

module Shapes
mutable struct Cell{T,N}
    values::NTuple{N,T}
end
end

const SINK = Ref{Any}()
const KEPT = Any[]

@inline cell(value) = Shapes.Cell((value, value, value))
@noinline three!(count) = for i in 1:count; SINK[] = cell(i); end
@noinline one!(count) = for i in 1:count; SINK[] = cell(Float64(i)); end
@noinline wide!(count) = for i in 1:count; SINK[] = Shapes.Cell(ntuple(_ -> i, Val(11))); end

"Three to one, in runs of random length."
function mixed(rounds)
    for _ in 1:rounds
        rand() < 0.75 ? three!(rand(1:200)) : one!(rand(1:200))
    end
end

function threads(rounds)
    @sync for _ in 1:8
        Threads.@spawn for _ in 1:10
            mixed(rounds ÷ 80)
            yield()
        end
    end
end

"Leaves pages for wide! of which a random part is free, so that it never needs a fresh one."
function fragment()
    cells = Any[Shapes.Cell(ntuple(_ -> i, Val(11))) for i in 1:1_500_000]
    for part in Iterators.partition(cells, 500)
        share = 0.02 + 0.5 * rand()
        append!(KEPT, filter(_ -> rand() < share, part))
    end
end

"The same number of objects at each, of 96 and 32 bytes."
function fragmented(rounds)
    for _ in 1:rounds
        rand(Bool) ? wide!(rand(1:200)) : one!(rand(1:200))
    end
end

@noinline array!() = SINK[] = Vector{Float32}(undef, 1_000_000)
@noinline text!() = SINK[] = Base._string_n(2_000_000)
@noinline bulky!() = for _ in 1:100; SINK[] = Ref{NTuple{1242,Int}}(); end
@noinline counted!() = ccall(:jl_free, Cvoid, (Ptr{Cvoid},), ccall(:jl_malloc, Ptr{Cvoid}, (Csize_t,), 1_000_000))

"4, 2, 1, 1 and 2 MB."
function big(rounds)
    for _ in 1:rounds
        array!(); text!(); bulky!(); counted!(); three!(62_500)
    end
end

@noinline huge!() = SINK[] = Vector{UInt8}(undef, 320_000_000)

"A quarter of the bytes are in blocks that are too rare for bursts to meet."
function rare(rounds)
    for _ in 1:rounds
        huge!(); three!(30_000_000)
    end
end

function collections(rounds)
    for _ in 1:rounds
        mixed(20_000); GC.gc(false); GC.gc(true)
    end
end

const SCENE = getfield(Main, Symbol(ARGS[1]))
SCENE === fragmented && fragment()
serve(() -> SCENE(parse(Int, ARGS[2])), () -> SCENE(SCENE === threads ? 80 : 1))
