//go:build integration

package pclntab_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/symbolize/pclntab"
)

// wasmMemory lays out the data segments of a module that Go built.
func wasmMemory(module []byte) (memory []byte) {
	const dataSection = 11
	c := cursor.Cursor{Data: module, Pos: 8}
	for c.U8() != dataSection && !c.Short() {
		c.Skip(c.ULEB())
	}
	c.ULEB() // the section's size
	for range c.ULEB() {
		c.Skip(2) // memory 0, i32.const
		addr := int(c.SLEB())
		c.Skip(1) // end
		data := c.Bytes(c.ULEB())
		memory = append(memory, make([]byte, max(0, addr+len(data)-len(memory)))...)
		copy(memory[addr:], data)
	}
	return memory
}

const runWASI = `
const wasi = new (require("wasi").WASI)({version: "preview1", args: ["oracle"], stdout: require("fs").openSync(process.argv[2], "w")});
WebAssembly.instantiate(require("fs").readFileSync(process.argv[1]), {wasi_snapshot_preview1: wasi.wasiImport})
	.then(loaded => wasi.start(loaded.instance));`

func TestWebAssembly(t *testing.T) {
	path := recipe{tool: *release, env: "GOOS=wasip1 GOARCH=wasm", ldflags: "-s -w"}.build(t)
	memory := wasmMemory(must(os.ReadFile(path)))
	table := must(pclntab.New(pclntab.Image{WordSize: 8, Regions: []pclntab.Region{
		{Data: io.NewSectionReader(bytes.NewReader(memory), 0, int64(len(memory))), Search: true},
	}}))
	printed := filepath.Join(t.TempDir(), "printed") // Node's pipes drop what does not fit
	output(t, exec.Command("node", "--no-warnings", "-e", runWASI, path, printed))
	text, stacks := parseClaims(string(must(os.ReadFile(printed))), 0)
	checkEveryPC(t, table, text, stacks)
	if problems := table.Problems(); len(problems) > 0 {
		t.Errorf("problems: %v", problems)
	}
}
