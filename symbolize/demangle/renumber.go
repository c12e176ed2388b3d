package demangle

import (
	"strconv"
	"strings"
	"sync"

	lib "github.com/ianlancetaylor/demangle"
)

// An importer chooses the library's version, so we ask it how it counts. Each
// probe ends in a reference to the type c, unless a<int> made a a candidate.
var (
	// f(decltype(a<int>::b), c, c)
	countsScopes = sync.OnceValue(func() bool { return miscounts("_Z1fDTsr1aIiEE1bE1cS0_") })
	// f(decltype(n::a<int>::b), c, c)
	countsNestedScopes = sync.OnceValue(func() bool { return miscounts("_Z1fDTsrN1n1aIiEE1bE1cS1_") })
)

func miscounts(probe string) bool { return !strings.HasSuffix(lib.Filter(probe), ", c, c)") }

// In an expression such as is_small<T>::value, the library counts is_small as
// a substitution candidate and the ABI does not. Every later reference then
// picks the wrong type, which spoils most of Clang's enable_if signatures.
// A renumbering rewrites those references to suit the library.
type renumbering struct {
	extra    []int  // the library's numbers for the candidates it should not have
	uncopied string // the part of the name that is not yet in text
	text     []byte
	obsolete bool // the name uses GCC's older scheme, which does count them
}

// renumber returns encoding as the library needs it.
func renumber(encoding string, params bool) string {
	if !strings.Contains(encoding, "sr") || !countsScopes() {
		return encoding
	}
	r := &renumbering{uncopied: encoding}
	w := weigher{rest: encoding, renumbering: r}
	if w.encoding(params); r.obsolete || w.unweighed != "" {
		return encoding
	}
	return string(r.text) + r.uncopied
}

// replace returns the library's number for substitution id, whose reference
// takes the first size bytes of rest.
func (r *renumbering) replace(id int, rest string, size int) int {
	for _, extra := range r.extra {
		if extra <= id {
			id++
		}
	}
	r.text = append(r.text, r.uncopied[:len(r.uncopied)-len(rest)]...)
	r.text, r.uncopied = append(r.text, reference(id)...), rest[size:]
	return id
}

// reference spells a reference to substitution number id.
func reference(id int) string {
	if id == 0 {
		return "S_"
	}
	return "S" + strings.ToUpper(strconv.FormatInt(int64(id-1), 36)) + "_"
}
