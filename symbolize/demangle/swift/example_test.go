package swift_test

import (
	"fmt"

	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/demangle/swift"
)

func Example() {
	for _, form := range []demangle.Form{demangle.Full, demangle.NoParams, demangle.NoTemplates} {
		names := demangle.New(form).With(swift.Scheme())
		fmt.Println(names.Name("$s4Shop4CartV3add_5countyx_SitKlFyxXEfU_"))
	}
	// Output:
	// closure #1 (A) -> () in Shop.Cart.add<A>(_: A, count: Swift.Int) throws -> ()
	// closure #1 in Cart.add<A>(_:count:)
	// closure #1 in Cart.add(_:count:)
}
