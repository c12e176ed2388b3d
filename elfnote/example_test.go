package elfnote_test

import (
	"encoding/binary"
	"fmt"
	"log"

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
