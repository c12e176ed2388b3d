package symsrv

import (
	"os"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/debugfind"
)

// The second release wrote this cache. The keys are those of LLVM and dump_syms.
func TestReleasedCacheAnswersWithoutTheServer(t *testing.T) {
	cache, s := t.TempDir(), serve(t, nil)
	must(t, os.CopyFS(cache, os.DirFS(fixture.Path(t, "released-2/symsrv"))))
	c, _ := newClient(t, Config{Path: "srv*" + cache + "*" + s.URL + ";breakpad*" + cache + "*" + s.URL})
	const pdbKey, symKey = "EFDB4A7341E977944C4C44205044422E1", "95DB9A98045E39ACDD4B55E9CF9C1B4A0"
	for path, req := range map[string]debugfind.Request{
		"App.dll/6AA1F9403000/App.dll":         {Kind: debugfind.Binary, Name: "App.dll", Identity: debugfind.Identity{CodeID: "6AA1F9403000"}},
		"App.pdb/" + pdbKey + "/App.pdb":       {Kind: debugfind.Debug, Name: "App.pdb", Identity: debugfind.Identity{BreakpadID: pdbKey}},
		"gcc5.elf/" + symKey + "/gcc5.elf.sym": {Kind: debugfind.Debug, Name: "gcc5.elf", Identity: debugfind.Identity{BreakpadID: symKey}},
	} {
		expect(t, c, req, fixture.Read(t, "released-2/symsrv/"+path))
	}
}
