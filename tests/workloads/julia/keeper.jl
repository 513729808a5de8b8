# Keeps known numbers of known objects, among garbage of the same types.
# Usage: keeper.jl COUNT collect|churn|idle [small|big|buffers]
# With a third argument, COUNT is the MiB to keep in objects of that sort alone.
# Each line of input asks for a collection, and is answered with the live bytes.
include("protocol.jl")

module Shapes
mutable struct Cell{T}
    value::T
end
mutable struct Wide
    values::NTuple{400,Int}
end
mutable struct Thin
    values::NTuple{110,Int}
end
struct Sample
    value::Float64
end
end
using .Shapes: Cell, Sample, Thin, Wide

const SECRET = join(["heap", "contents", "stay", "private"], "-")
const KEPT = Any[]
const SINK = Ref{Any}()
const DOOMED = Ref{Any}()

cell(i) = Cell((i, 0.5))
wide(i) = Wide(ntuple(Returns(i), Val(400)))
thin(i) = Thin(ntuple(Returns(i), Val(110)))
samples(i) = fill(Sample(i), 1000)
@noinline adder(cell) = x -> x + cell.value

"Only every `stride`th is kept, so pages have holes."
scattered(make, count, stride) = Any[make(i) for i in 1:count*stride][1:stride:end]

function litter(count)
    for i in 1:count
        SINK[] = cell(i)
        i % 100 == 0 && (SINK[] = wide(i); SINK[] = samples(i); SINK[] = thin(i))
    end
    SINK[] = nothing
end

function on_each_thread(work)
    results = Vector{Any}(undef, Threads.nthreads())
    Threads.@threads :static for i in eachindex(results)
        results[i] = work()
    end
    results
end

function visit(count::Ptr{Cvoid})
    push!(KEPT, Any[Cell(Int16(1)) for _ in 1:Int(count)])
    C_NULL
end

"Julia's own threads never end, but one that C starts does."
function on_passing_thread(count)
    thread = Ref{Culong}()
    start = @cfunction(visit, Ptr{Cvoid}, (Ptr{Cvoid},))
    @ccall pthread_create(thread::Ref{Culong}, C_NULL::Ptr{Cvoid}, start::Ptr{Cvoid}, count::Int)::Cint
    @ccall gc_safe = true pthread_join(thread[]::Culong, C_NULL::Ptr{Cvoid})::Cint
end

function build(count)
    share = count ÷ Threads.nthreads()
    push!(KEPT, on_each_thread() do
        (scattered(cell, share, 2), scattered(wide, share ÷ 100, 2), scattered(samples, share ÷ 100, 2))
    end)
    push!(KEPT, scattered(thin, 100, 18), Any[adder(Cell(i)) for i in 1:70], [SECRET^i for i in 1:200])
    push!(KEPT, Memory{Union{Sample,Int8}}(undef, 64_000))
    push!(KEPT, Any[Cell{Val{1.5}}(Val(1.5)) for _ in 1:3], Any[Cell{Val{2.5}}(Val(2.5)) for _ in 1:5])
    for (fields, copies) in ((:(a::Int), 7), (:(b::Int), 9))
        @eval mutable struct Twice; $fields; end
        @eval push!(KEPT, Any[Twice(i) for i in 1:$copies])
    end
    on_passing_thread(count ÷ 10)
    DOOMED[] = Any[make(i) for make in (cell, wide, samples) for i in 1:500]
end

function fill_with(sort, mebibytes)
    make, size = (small = (cell, 40), big = (wide, 3272), buffers = (samples, 8072))[Symbol(sort)]
    push!(KEPT, Any[make(i) for i in 1:mebibytes*2^20÷size])
end

function step(mode)
    mode == "idle" || on_each_thread(() -> litter(20_000))
    mode == "collect" && GC.gc()
    mode == "churn" ? yield() : sleep(0.05)
end

function answer_input()
    while !isempty(readline())
        GC.gc()
        say(bytes = Base.gc_live_bytes())
    end
end

function main(count, mode, sort = nothing)
    isnothing(sort) ? build(parse(Int, count)) : fill_with(sort, parse(Int, count))
    input = @async answer_input()
    step(mode)
    GC.gc()
    seconds = @elapsed GC.gc()
    println("{\"ready\": null, \"collection_seconds\": $seconds}")
    flush(stdout)
    # Being old, these last until the whole heap is marked.
    DOOMED[] = nothing
    while !istaskdone(input)
        step(mode)
    end
end

main(ARGS...)
