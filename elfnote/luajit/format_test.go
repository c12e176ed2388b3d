package luajit_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/elfnote/luajit"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

func TestEveryELFReaderNamesAnotherFormat(t *testing.T) {
	script := strings.NewReader("#!/bin/sh\n" + strings.Repeat("exit\n", 20))
	matching := func(want error) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
	matching(luajit.ErrFormat)(luajit.Find(script, script.Size()))
	matching(elfnote.ErrFormat)(elfnote.BuildID(script, script.Size()))
	matching(elfnote.ErrFormat)(elfnote.Probes(script, script.Size()))
	matching(symtab.ErrFormat)(symtab.Static(script, script.Size()))
	matching(pclntab.ErrFormat)(pclntab.FromELF(script, script.Size()))
}
