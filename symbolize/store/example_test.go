package store_test

import (
	"fmt"
	"log"

	"github.com/symkit/symkit/symbolize/store"
)

func Example() {
	s := store.New(store.Budget(256 << 20))
	defer s.Close()

	for range 3 { // as for three processes that run one program
		m, err := s.Open("../cmd/symbolize/testdata/shop.elf")
		if err != nil {
			log.Fatal(err)
		}
		frames, err := m.Resolve(nil, 0x1000)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(frames[len(frames)-1].Function)
	}
	fmt.Println(s.Stats().Modules, "module")
	// Output:
	// _ZN4shop5totalEi
	// _ZN4shop5totalEi
	// _ZN4shop5totalEi
	// 1 module
}
