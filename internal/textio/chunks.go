package textio

// A Decoder is for a text that may grow, whose reader splits lines itself. The
// zero value is ready for the text's first bytes.
type Decoder struct{ decoder decoder }

// Append appends the next chunk, which may be cut anywhere, to text as UTF-8
// with "\n" line ends. It keeps byte-order marks.
func (d *Decoder) Append(text, chunk []byte) []byte { return d.decoder.decode(text, chunk, false) }
