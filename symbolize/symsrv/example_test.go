package symsrv_test

import (
	"context"
	"fmt"
	"log"

	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/symsrv"
)

func Example() {
	// With a server, this is "srv*CACHE*URL" or "breakpad*CACHE*URL".
	client, err := symsrv.New(symsrv.Config{Path: "breakpad*../../internal/dev/fixture/testdata/breakpad"})
	if err != nil {
		log.Fatal(err)
	}
	build := debugfind.Identity{Name: "gcc5.elf", BreakpadID: "95DB9A98045E39ACDD4B55E9CF9C1B4A0"}
	f, err := objfile.OpenBuild(context.Background(), build, nil, objfile.Finders(client), objfile.Formats(breakpad.Format))
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	id, _ := f.Identity()
	fmt.Println(id.Name, id.Arch)
	// Output: gcc5.elf x86_64
}
