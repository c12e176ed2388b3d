package api

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// recordVariable, if set in the environment, makes Check record additions.
const recordVariable = "SYMKIT_RECORD_API"

const howToRecord = recordVariable + "=1 go test -count=1 -run TestAPI ./internal/dev/api ./symbolize/cmd/symbolize"

// Check fails unless features are the lines of the file at path. When asked to
// record, it adds the new ones instead, provided that none is gone.
func Check(path string, features []string) error {
	record := os.Getenv(recordVariable) != ""
	text, err := os.ReadFile(path)
	if err != nil && !(record && errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	var promised []string
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" {
			promised = append(promised, line)
		}
	}
	gone, added := without(promised, features), without(features, promised)
	switch {
	case len(gone) > 0:
		return fmt.Errorf("this breaks the promise of docs/compatibility.md. These lines of %s no longer hold:\n%s%s"+
			"Restore them, and give what is new a name of its own", path, indent("-", gone), indent("+", added))
	case len(added) == 0:
		return nil
	case !record:
		return fmt.Errorf("%s lacks:\n%sIf all that is to be kept for good, record it with\n\t%s", path, indent("+", added), howToRecord)
	}
	all := slices.Compact(slices.Sorted(slices.Values(features)))
	return os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o666)
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func indent(mark string, lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&text, "\t%s %s\n", mark, line)
	}
	return text.String()
}
