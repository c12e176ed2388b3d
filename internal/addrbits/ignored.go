package addrbits

// Ignored is the bits that a build ignores in the addresses that it is asked for.
type Ignored struct {
	Tag  Tag    // which lies in the upper half
	Mode uint64 // 1 if the lowest bit selects an instruction set
}

// A Holder lets [Of] find the ignored bits of the struct that embeds it. It has no
// exported name, so a public type can embed it under a private alias.
type Holder struct{ ignored Ignored }

// Hold returns a holder of bits.
func Hold(bits Ignored) Holder { return Holder{bits} }

func (h Holder) ignoredBits() Ignored { return h.ignored }

// Of returns the ignored bits of a file or container that embeds a [Holder], or none.
func Of(v any) Ignored {
	if h, ok := v.(interface{ ignoredBits() Ignored }); ok {
		return h.ignoredBits()
	}
	return Ignored{}
}

// A Source is a resolver that opens its build to learn the ignored bits.
type Source interface {
	IgnoredBits() (Ignored, error)
}
