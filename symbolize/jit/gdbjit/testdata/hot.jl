@noinline function report()::Nothing
    println("0x", string(UInt(backtrace()[2]); base = 16))
    flush(stdout)
    readline()
    nothing
end

@inline function leaf(n::Int)::Int
    report() # line 9
    n * 31
end

@noinline hot(n::Int)::Int = leaf(n) + 7 # line 13

hot(length(ARGS))
