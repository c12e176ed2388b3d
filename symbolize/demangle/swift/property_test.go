package swift_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/demangle/swift"
)

// A mangler makes up declarations. Each method appends to the name, and returns the
// source text of what it appended.
type mangler struct {
	*rand.Rand
	name  string
	seen  []string // the text of each substitution, after "i" for an identifier or "t" for a type
	words []string
}

// refer appends the substitution at i.
func (m *mangler) refer(i int) string {
	switch {
	case i < 26:
		m.name += fmt.Sprintf("A%c", 'A'+i)
	case i == 26:
		m.name += "A_"
	default:
		m.name += fmt.Sprintf("A%d_", i-27)
	}
	return m.seen[i][1:]
}

func (m *mangler) identifier() string {
	word := fmt.Sprintf("W%c%c", 'a'+m.IntN(26), 'a'+m.IntN(26))
	text := word
	if i := m.IntN(26); i < len(m.words) {
		m.name += fmt.Sprintf("0%c3%s", 'A'+i, word)
		text = m.words[i] + word
	} else {
		m.name += "3" + word
	}
	m.words = append(m.words, word)
	m.seen = append(m.seen, "i"+text)
	return text
}

func (m *mangler) remember(code, text string) string {
	m.name += code
	m.seen = append(m.seen, "t"+text)
	return text
}

func (m *mangler) nominal() string {
	return m.remember([]string{"V", "C", "O"}[m.IntN(3)], m.identifier()+"."+m.identifier())
}

func (m *mangler) anyType(depth int) string {
	if i := m.IntN(2*len(m.seen) + 1); i < len(m.seen) && m.seen[i][0] == 't' {
		return m.refer(i)
	}
	switch m.IntN(2 + 2*depth) {
	case 0:
		m.name += "Si"
		return "Swift.Int"
	case 2:
		return m.remember("Sg", m.anyType(depth-1)+"?")
	case 3:
		m.name += "Say"
		return m.remember("G", "["+m.anyType(depth-1)+"]")
	case 4:
		generic := m.nominal()
		m.name += "y"
		return m.remember("G", generic+"<"+m.anyType(depth-1)+", "+m.anyType(depth-1)+">")
	case 5:
		return "(" + strings.Join(m.tuple(2+m.IntN(3), depth-1), ", ") + ")"
	case 6:
		result := m.anyType(depth - 1)
		parameters := strings.Join(m.tuple(2, depth-1), ", ")
		return m.remember("KcSg", "(("+parameters+") throws -> "+result+")?")
	}
	return m.nominal()
}

func (m *mangler) tuple(size, depth int) (elements []string) {
	for i := range size {
		elements = append(elements, m.anyType(depth))
		if i == 0 {
			m.name += "_"
		}
	}
	m.name += "t"
	return elements
}

func (m *mangler) method() (full, short string) {
	path := m.nominal() + "." + m.identifier()
	labels := make([]string, 1+m.IntN(4))
	for i := range labels {
		if i > 0 && m.IntN(3) == 0 {
			m.name += "_"
			labels[i] = "_"
		} else {
			labels[i] = m.identifier()
		}
	}
	result := m.anyType(3)
	parameters := m.tuple(len(labels), 3)
	for i, label := range labels {
		parameters[i] = label + ": " + parameters[i]
	}
	m.name += "F"
	_, withoutModule, _ := strings.Cut(path, ".")
	return path + "(" + strings.Join(parameters, ", ") + ") -> " + result, withoutModule + "(" + strings.Join(labels, ":") + ":)"
}

func TestRandomDeclarations(t *testing.T) {
	farReferences := 0
	for seed := range uint64(3000) {
		m := mangler{Rand: rand.New(rand.NewPCG(seed, 0)), name: "$s"}
		wantFull, wantShort := m.method()
		if got := full.Name(m.name); got != wantFull {
			t.Fatalf("%s\n got %s\nwant %s", m.name, got, wantFull)
		}
		if got := short.Name(m.name); got != wantShort {
			t.Fatalf("%s\n got %s\nwant %s", m.name, got, wantShort)
		}
		if strings.Contains(m.name, "A_") {
			farReferences++
		}
	}
	if farReferences < 10 {
		t.Errorf("only %d names went past the substitutions that have a letter", farReferences)
	}
}

// check calls the scheme itself, since a Demangler would hide a panic.
func check(t *testing.T, name string) (read bool) {
	var accepted []bool
	for _, form := range []demangle.Form{demangle.Full, demangle.NoParams, demangle.NoTemplates} {
		text, rest, ok := swift.Scheme().Demangle(name, form)
		if ok && (text == "" || len(text) > 512<<10 || !strings.HasSuffix(name, rest)) {
			t.Fatalf("%q in form %d gave %.200q, with the rest %q", name, form, text, rest)
		}
		if again, _, _ := swift.Scheme().Demangle(name, form); again != text {
			t.Fatalf("%q in form %d gave %.200q and then %.200q", name, form, text, again)
		}
		accepted = append(accepted, ok)
	}
	// Only the limits can refuse a longer form alone.
	if accepted[0] && slices.Contains(accepted, false) {
		t.Fatalf("%q has a full form, but not both short ones", name)
	}
	return accepted[0]
}

func TestSplicedNames(t *testing.T) {
	const rounds = 30000
	random, read := rand.New(rand.NewPCG(1, 2)), 0
	for range rounds {
		head, tail := composed[random.IntN(len(composed))].name, composed[random.IntN(len(composed))].name
		if check(t, head[:len(head)-random.IntN(len(head)/2)]+tail[len(tail)-random.IntN(len(tail)/2):]) {
			read++
		}
	}
	if read < rounds/100 {
		t.Errorf("only %d names reached the printer", read)
	}
}

func FuzzName(f *testing.F) {
	for _, c := range composed {
		f.Add(c.name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		check(t, name[:min(len(name), 16<<10)])
	})
}
