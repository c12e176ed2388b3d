package jitdump_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/jit/jitdump"
)

func TestCutOfDotNetIsExplained(t *testing.T) {
	for name, want := range map[string]string{"stub ReportStubBlock<Unknown>": "DOTNET_PerfMapStubGranularity=2", "other": "the file ends"} {
		data := newDump(binary.LittleEndian, amd64, 0).load(0x1000, 0x10, "first").load(0x20000, 0x10000, name).data
		file, err := jitdump.Read(bytes.NewReader(data[:len(data)-0x8000]))
		if err != nil || !strings.Contains(fmt.Sprint(file.Problems()), want) {
			t.Errorf("%s: got %v and the problems %v, want %s", name, err, file.Problems(), want)
		}
		if code, _ := file.Map().Find(0x1000); code.Name != "first" {
			t.Errorf("%s: what came before is named %q", name, code.Name)
		}
	}
}
