package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestEachTargetFindsItsOwnFault(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"go.mod":           {Data: []byte("module m\ngo 1.26\n")},
		"m.go":             {Data: []byte("package m\nfunc F() int { return 1 << 40 }\n")},
		"m_darwin_test.go": {Data: []byte("//go:build integration\n\npackage m_test\nimport \"m\"\nfunc f() { m.Absent() }\n")},
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := check(dir, "windows/amd64"); err != nil {
		t.Errorf("windows/amd64: %v", err)
	}
	for target, want := range map[string]string{"linux/386": "overflows", "darwin/arm64": "undefined: m.Absent"} {
		if err := check(dir, target); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", target, err, want)
		}
	}
}
