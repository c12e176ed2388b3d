package demangle

import "strings"

// The library limits what it prints, but not what it parses, and its parser
// copies each substitution that holds a template parameter. Forty nested
// pair<T, T> thus exhaust memory before a byte is printed. Go cannot stop a
// goroutine, so the cost has to be known beforehand: a weigher walks the
// grammar, builds nothing, and adds up the length that the name would have
// with every substitution written out.

const (
	maxWeight = 1 << 18
	maxDepth  = 256
	// Past the point where a weigher is lost, only length bounds the nesting.
	maxUnweighed = 2048
)

// affordable reports whether the library can parse encoding, which is a name
// after its "_Z", in bounded time and memory.
func affordable(encoding string, params bool) bool {
	w := weigher{rest: encoding}
	w.encoding(params)
	return len(w.unweighed) <= maxUnweighed && w.bound() <= maxWeight
}

type weigher struct {
	rest      string
	unweighed string  // what remained when the grammar stopped matching
	weight    int64   // of everything before rest
	subs      []int64 // weights of the substitution candidates
	depth     int
	pack      int64 // the length of the longest argument pack
	rereads   int   // places where the library parses the same text twice

	renumbering *renumbering // nil when only weighing
}

// bound assumes the worst of whatever the weigher could not follow.
func (w *weigher) bound() int64 {
	rest := w.unweighed
	total := w.weight + int64(len(rest))
	for i := 0; i < w.rereads && total <= maxWeight; i++ {
		total *= 2
	}
	for i := 0; i+1 < len(rest) && total <= maxWeight; i++ {
		switch pair := rest[i : i+2]; {
		case pair == "cv", pair[0] == 'S' && isSeqStart(pair[1]):
			total *= 2
		case pair == "Dp", pair == "sp":
			total *= max(w.pack, int64(len(rest)))
		}
	}
	return total
}

// giveUp ends the walk: every loop stops when rest is empty.
func (w *weigher) giveUp() {
	if w.rest != "" {
		w.unweighed, w.rest = w.rest, ""
	}
}

func (w *weigher) add(weight int64) {
	if w.weight += weight; w.weight > maxWeight {
		w.weight = maxWeight + 1
		w.giveUp()
	}
}

// enter and leave bracket each rule through which the grammar can recur.
func (w *weigher) enter() bool {
	if w.depth++; w.depth > maxDepth {
		w.add(maxWeight + 1)
	}
	return w.rest != ""
}

func (w *weigher) leave() { w.depth-- }

func (w *weigher) at(i int) byte {
	if i < len(w.rest) {
		return w.rest[i]
	}
	return 0
}

func (w *weigher) peek() byte { return w.at(0) }

func (w *weigher) skip(n int) {
	w.rest = w.rest[min(n, len(w.rest)):]
	w.weight += int64(n)
}

// take skips the first of prefixes that comes next.
func (w *weigher) take(prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(w.rest, prefix) {
			w.skip(len(prefix))
			return true
		}
	}
	return false
}

func (w *weigher) expect(prefix string) {
	if !w.take(prefix) {
		w.giveUp()
	}
}

// until applies rule up to and including end, and returns how often.
func (w *weigher) until(end string, rule func()) (count int64) {
	for ; w.rest != "" && !w.take(end); count++ {
		rule()
	}
	return count
}

func (w *weigher) number() (n int) {
	for ; isDigit(w.peek()); w.skip(1) {
		n = min(10*n+int(w.peek()-'0'), maxMangled)
	}
	return n
}

// index skips an optional number and the underscore that ends it.
func (w *weigher) index() {
	w.take("n")
	w.number()
	w.expect("_")
}

func (w *weigher) identifier() string {
	n := w.number()
	if n == 0 || n > len(w.rest) {
		w.giveUp()
		return ""
	}
	id := w.rest[:n]
	w.skip(n)
	return id
}

// candidate records the text since the weight was start as a substitution.
// The numbering must match the library's, quirks included.
func (w *weigher) candidate(start int64) { w.subs = append(w.subs, w.weight-start) }

func (w *weigher) substitution() {
	if !isSeqStart(w.at(1)) {
		w.skip(2)
		return
	}
	id, end := 0, 1
	for ; w.at(end) != '_'; end++ {
		digit := strings.IndexByte("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", w.at(end))
		if digit < 0 || id > len(w.subs) {
			w.giveUp()
			return
		}
		id = 36*id + digit
	}
	if end > 1 {
		id++
	}
	if w.renumbering != nil {
		id = w.renumbering.replace(id, w.rest, end+1)
	}
	if id >= len(w.subs) {
		w.giveUp()
		return
	}
	w.rest = w.rest[end+1:]
	w.add(w.subs[id])
}

// expansion weighs a pattern that is repeated for each element of a pack.
func (w *weigher) expansion(pattern func()) {
	start := w.weight
	pattern()
	w.add((w.weight - start) * max(w.pack-1, 0))
}

func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isLower(c byte) bool    { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool    { return 'A' <= c && c <= 'Z' }
func isSeqStart(c byte) bool { return c == '_' || isDigit(c) || isUpper(c) }

func oneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }
