# player.c has the protocol.

mutable struct Cell
    values::NTuple{6,Int}
    next::Union{Cell,Nothing}
end

const KEPT = Ref{Union{Cell,Nothing}}(nothing)

@noinline site_small(sink, n) = (sink[] = Cell(ntuple(_ -> n, Val(6)), nothing); nothing)
@noinline site_medium(sink) = (sink[] = Ref{NTuple{140,Int}}(); nothing)
@noinline site_large(sink) = (sink[] = Vector{Int}(undef, 5000); nothing)
@noinline site_leak(n) = for _ in 1:64; KEPT[] = Cell(ntuple(_ -> n, Val(6)), KEPT[]); end

function play(steps, at, deadline)
    sink, calls, state, laps = Ref{Any}(), zeros(Int, 4), 0, 0
    while time_ns() < deadline
        site, count, work, pause = steps[at+1], steps[at+2], steps[at+3], steps[at+4]
        for _ in 1:count
            for _ in 1:work
                state = state * 25214903917 + 11
            end
            site == 0 ? site_small(sink, state) :
            site == 1 ? site_medium(sink) : site == 2 ? site_large(sink) : site_leak(state)
        end
        calls[site+1] += count
        pause > 0 && Libc.systemsleep(pause / 1000)
        if (at += 4) == length(steps)
            at = 4 * ((laps += 1) * 997 % (1 + length(steps) ÷ 16))
        end
    end
    calls
end

function serve(line)
    numbers = parse.(Int, split(line))
    threads, steps = numbers[1], numbers[3:end]
    println("{\"ready\": true}")
    readline()
    before = Base.gc_num()
    deadline = time_ns() + 1_000_000 * numbers[2]
    first(i) = 4 * (i * length(steps) ÷ 4 ÷ threads)
    others = Task[Threads.@spawn(play(steps, first(i), deadline)) for i in 1:threads-1]
    calls = play(steps, 0, deadline)
    for task in others
        calls += fetch(task)::Vector{Int}
    end
    bytes = Base.GC_Diff(Base.gc_num(), before).allocd
    println("{\"bytes\": $bytes, \"sites\": $calls}")
end

while !eof(stdin)
    serve(readline())
end
