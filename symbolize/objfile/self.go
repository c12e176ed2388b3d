package objfile

import (
	"fmt"
	"os"
	"reflect"
	"runtime"
	"sync"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/symbolize"
)

// Self returns a resolver for the executable of the running program, over its
// run-time addresses, such as those from [runtime.Callers] less 1.
//
// It needs no symbols or DWARF, so it works under "go run" and "go test". The
// executable must have this package in it, which rules out plugins and C
// libraries made of Go. It stays open for all callers to share.
func Self() (symbolize.Resolver, error) {
	self.Lock()
	defer self.Unlock()
	var err error
	if self.Resolver == nil {
		self.Resolver, err = openSelf()
	}
	return self.Resolver, err
}

var self struct {
	sync.Mutex
	symbolize.Resolver
}

func openExecutable() (*File, error) {
	// This names the running file even after an upgrade has replaced it. Under
	// Wine it would name the loader.
	if runtime.GOOS != "windows" {
		if f, err := Open("/proc/self/exe"); err == nil {
			return f, nil
		}
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return Open(path)
}

func openSelf() (symbolize.Resolver, error) {
	f, err := openExecutable()
	if err != nil {
		return nil, err
	}
	bias, err := f.ownBias()
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("finding our own code in %s: %w", f.main.name, err)
	}
	return symbolize.Shift(f, bias), nil
}

// ownBias compares where a function of ours runs with where the file has it.
func (f *File) ownBias() (uint64, error) {
	table, err := f.goTable(f.ctx)
	if elf, ok := f.main.native.(*elfFile); err != nil || ok && elf.Type == elffile.Executable {
		return 0, err
	}
	running := runtime.FuncForPC(reflect.ValueOf(describe).Pointer())
	linked, err := table.ByName(running.Name())
	return uint64(running.Entry()) - linked.Addr, err
}
