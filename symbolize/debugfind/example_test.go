package debugfind_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/symkit/symkit/symbolize/debugfind"
)

// A finder for a bucket answers with any reader. Here a map stands in for the bucket.
func ExampleFinderFunc() {
	bucket := map[string]string{"debug/58febf7165be63af": "the contents"}
	finder := debugfind.FinderFunc(func(_ context.Context, req debugfind.Request) (*debugfind.File, error) {
		key := fmt.Sprintf("debug/%x", req.Identity.BuildID)
		data, ok := bucket[key]
		if !ok || req.Kind != debugfind.Debug {
			return nil, nil
		}
		return &debugfind.File{Reader: strings.NewReader(data), Size: int64(len(data)), Path: key}, nil
	})

	build := debugfind.Identity{BuildID: []byte{0x58, 0xfe, 0xbf, 0x71, 0x65, 0xbe, 0x63, 0xaf}}
	for file, err := range finder.Find(context.Background(), debugfind.Request{Kind: debugfind.Debug, Identity: build}) {
		fmt.Println(file.Path, file.Size, err)
	}
	fmt.Println(build.DebugID())
	// Output:
	// debug/58febf7165be63af 12 <nil>
	// 71BFFE58BE65AF6300000000000000000
}
