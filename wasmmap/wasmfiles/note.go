package wasmfiles

import "fmt"

// A Note says why frames stay as they are, where no file is at fault.
type Note struct {
	Kind NoteKind
	Path string // of the file that it is about, or ""
	Name string // see the kinds
}

// A NoteKind lets a program add the cure in its own words.
type NoteKind uint8

// The kinds of [Note].
const (
	NoFrames        NoteKind = iota + 1 // the text has no frame of a known shape
	NoScriptFrames                      // no frame is in a script that has a map
	UnknownModule                       // no one module is called Name
	AmbiguousScript                     // several maps could serve the script Name
	NeedsModule                         // a frame has only an offset, and Path is a symbol map
	NoDebugFile                         // the module's debug file Name is not beside it
	NoSourceMap                         // the module's source map Name is not beside it
	NotMapped                           // the script's map has nothing at Name, a line and a column
)

// String describes n in one line.
func (n Note) String() string {
	switch n.Kind {
	case NoFrames:
		return "no frame was recognised in the text"
	case NoScriptFrames:
		return n.Path + ": no frame with a line and a column is in its script"
	case UnknownModule:
		return fmt.Sprintf("frames in module %.200q stay as they are", n.Name)
	case AmbiguousScript:
		return fmt.Sprintf("several maps could serve the script %.200q", n.Name)
	case NeedsModule:
		return n.Path + ": a symbol map alone cannot name a frame that has only an offset"
	case NoDebugFile:
		return fmt.Sprintf("%s: its debug file %.200q is not beside it", n.Path, n.Name)
	case NoSourceMap:
		return fmt.Sprintf("%s: its source map %.200q is not beside it", n.Path, n.Name)
	case NotMapped:
		return fmt.Sprintf("%s: it has no source for %s, so it may be from another build", n.Path, n.Name)
	}
	return fmt.Sprint("note ", uint8(n.Kind))
}
