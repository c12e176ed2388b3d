package demangle_test

import (
	"fmt"
	"regexp"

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

func ExampleDemangler_With() {
	// GNU Fortran calls procedure P of module M "__M_MOD_P".
	pattern := regexp.MustCompile(`^__(\w+)_MOD_(\w+)(.*)`)
	fortran := demangle.Scheme{
		Prefixes: []string{"__"},
		Demangle: func(name string, _ demangle.Form) (text, rest string, ok bool) {
			parts := pattern.FindStringSubmatch(name)
			if parts == nil {
				return "", "", false
			}
			return parts[1] + "::" + parts[2], parts[3], true
		},
	}
	fmt.Println(demangle.New(demangle.Full).With(fortran).Name("__shop_MOD_total.part.0"))
	// Output: shop::total (.part.0)
}
