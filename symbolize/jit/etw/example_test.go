package etw_test

import (
	"fmt"

	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/jit/etw"
)

func Example() {
	host := etw.Encoder{PID: 42}
	add, _ := host.Add(0x1000, 0x80, "LazyCompile:*fib app.js:3")
	move := host.Move(0x1000, 0x2000)
	add.Time, move.Time = 10, 20

	tracker := etw.NewTracker(jit.History(1000))
	tracker.ApplyRecord(add)
	tracker.ApplyRecord(move)

	now, _ := tracker.Map(42).Resolve(nil, 0x2010)
	then, _ := tracker.At(42, 15).Resolve(nil, 0x1010)
	fmt.Printf("%s at %#x, once at %#x\n", now[0].Function, now[0].Entry, then[0].Entry)
	// Output: fib app.js:3 at 0x2000, once at 0x1000
}

func ExampleTracker_Apply() {
	tracker := etw.NewTracker()
	tracker.Apply(etw.Event{Kind: etw.KindSourceLoad, PID: 42, SourceID: 9, Name: "app.js"})
	tracker.Apply(etw.Event{Kind: etw.KindAdd, PID: 42, SourceID: 9, Start: 0x1000, Size: 0x80, Name: "fib", Line: 3})

	frames, _ := tracker.Map(42).Resolve(nil, 0x1010)
	fmt.Println(frames[0].Function, frames[0].File, frames[0].StartLine)
	// Output: fib app.js 3
}
