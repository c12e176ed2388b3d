package elfnote_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log"
	"os"

	"github.com/symkit/symkit/elfnote"
)

func ExampleParse() {
	section := []byte("\x04\x00\x00\x00" + "\x04\x00\x00\x00" + "\x03\x00\x00\x00" + "GNU\x00" + "\xde\xad\xbe\xef")
	for note, err := range elfnote.Parse(section, binary.LittleEndian, 4) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %d %x\n", note.Owner, note.Type, note.Data)
	}
	// Output: GNU 3 deadbeef
}

func ExampleProbes() {
	data, err := os.ReadFile("../internal/dev/fixture/testdata/probes/x86_64.elf")
	if err != nil {
		log.Fatal(err)
	}
	probes, err := elfnote.Probes(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range probes[:2] {
		values, _ := p.Constants()
		fmt.Println(p.Provider, p.Name, values)
	}
	// Output:
	// shop open []
	// shop layout [8 -2 4000000000]
}

func ExampleArg_Eval() {
	amd64 := elfnote.Target{Machine: 62, WordSize: 8, ByteOrder: binary.LittleEndian}
	arg := elfnote.ParseArgs("-1@%dil", amd64)[0]

	value, err := arg.Eval(elfnote.Thread{Register: func(name string) (uint64, bool) { return 0x12fe, name == "rdi" }})
	fmt.Println(arg.Kind, arg.Base, int64(value), err)
	// Output: register rdi -2 <nil>
}
