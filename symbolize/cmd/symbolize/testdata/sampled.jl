# Prints sampled addresses of compiled code, each with the frames that Julia gives it.
# After a line of input it does so again, for code that is compiled only then.
using Profile

@inline leaf(x) = sqrt(abs(x)) + 1

function report(name)
    @eval @noinline function $name(n)
        sum = 0.0
        for i in 1:n
            sum += leaf(sum - i)
        end
        sum
    end
    run = @eval $name
    invokelatest(run, 1)
    Profile.clear()
    @profile invokelatest(run, 20_000_000)
    for ip in unique(Profile.fetch(include_meta = false))
        frames = StackTraces.lookup(Ptr{Cvoid}(ip))
        if frames[end].func == name
            println(repr(UInt(ip)), join(" $(f.func)@$(basename(string(f.file))):$(f.line)" for f in frames))
        end
    end
    println()
    flush(stdout)
    readline()
end

report(:early)
report(:late)
