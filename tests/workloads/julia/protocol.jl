# The protocol of tests/workloads/workload.h, with Julia's own counters for the truth.

json(value) = string(value)
json(text::Union{String,Symbol}) = repr(string(text))
json(list::Vector) = "[" * join(json.(list), ", ") * "]"
json(fields::NamedTuple) = "{" * join(("$(json(k)): $(json(v))" for (k, v) in pairs(fields)), ", ") * "}"

function say(; fields...)
    println(json(values(fields)))
    flush(stdout)
end

function growth(before, after)
    grown(field) = Int(getfield(after, field) - getfield(before, field))
    (
        bytes = Base.GC_Diff(after, before).allocd,
        pauses = grown(:pause),
        full = grown(:full_sweep),
        collecting_ns = grown(:total_time),
        stopping_ns = grown(:total_time_to_safepoint),
    )
end

"Runs `work` for each line of input. `warm_up` is to compile all that it needs."
function serve(work, warm_up)
    warm_up()
    json((; growth(Base.gc_num(), Base.gc_num())..., live = 0))
    precompile(work, ())
    GC.gc()
    say(ready = getpid())
    while !isempty(readline())
        before = Base.gc_num()
        Base.invokelatest(work)
        live = Base.gc_live_bytes()
        say(; growth(before, Base.gc_num())..., live)
    end
end
