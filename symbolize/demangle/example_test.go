package demangle_test

import (
	"fmt"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/demangle"
)

func Example() {
	for _, form := range []demangle.Form{demangle.Full, demangle.NoParams, demangle.NoTemplates} {
		fmt.Println(demangle.New(form).Name("_ZNK2ns3BoxIiE3putIcEEvT_"))
	}
	// Output:
	// void ns::Box<int>::put<char>(char) const
	// ns::Box<int>::put<char>
	// ns::Box::put
}

func ExampleDemangler_Wrap() {
	mangled := symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		return append(dst, symbolize.Frame{Function: "_RNvNtC4shop4cart5total"}), nil
	})
	frames, err := demangle.New(demangle.Full).Wrap(mangled).Resolve(nil, 0x1000)
	if err != nil {
		panic(err)
	}
	fmt.Println(frames[0].Function)
	// Output: shop::cart::total
}
