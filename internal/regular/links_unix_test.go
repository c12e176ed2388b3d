//go:build unix

package regular_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/regular"
)

func TestLimitOfLinks(t *testing.T) {
	root := t.TempDir()
	err := os.WriteFile(filepath.Join(root, "0"), nil, 0o666)
	for i := 1; i <= 41 && err == nil; i++ {
		err = os.Symlink(fmt.Sprint("/", i-1), filepath.Join(root, fmt.Sprint(i)))
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, err := regular.Resolve(root, "/40"); err != nil || filepath.Base(got) != "0" {
		t.Errorf("40 links: got %q and %v", got, err)
	}
	if _, err := regular.Resolve(root, "/41"); !strings.Contains(fmt.Sprint(err), "too many levels") {
		t.Errorf("41 links: got %v", err)
	}
}
