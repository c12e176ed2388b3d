package swift

import (
	"regexp"
	"testing"
)

// A slip in a rule's text would otherwise show only when a name needs that rule.
func TestEveryTextIsWellFormed(t *testing.T) {
	const piece = `(?:[^${}\\]|\\.|\$\d)`
	template := regexp.MustCompile(`^(?:` + piece + `|\{[^${}\\]*\$\d` + piece + `*\})*$`)
	reference := regexp.MustCompile(`\$\d`)
	rules := 0
	var visit func(code string, o *operators)
	visit = func(code string, o *operators) {
		if p := o.production; p != nil {
			rules++
			if !template.MatchString(p.full) || !template.MatchString(p.short) {
				t.Errorf("%s: bad text %q or %q", code, p.full, p.short)
			}
			for _, ref := range reference.FindAllString(p.full+p.short, -1) {
				if int(ref[1]-'0') >= len(p.symbols) {
					t.Errorf("%s has no symbol %s", code, ref)
				}
			}
		}
		if o.next != nil {
			for c, next := range o.next {
				if next != nil {
					visit(code+string(rune(c)), next)
				}
			}
		}
	}
	visit("", grammar())
	if rules < 250 {
		t.Errorf("saw only %d rules", rules)
	}
}
