package main

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/symbolize"
)

const hexDigits = "0123456789abcdef"

// writeJSON writes any value as indented JSON.
func writeJSON(w io.Writer, v any) error { return encodeJSON(w, v, true) }

// encodeJSON writes v and a line end. All of the command's JSON comes from here.
func encodeJSON(w io.Writer, v any, indent bool) error {
	encoder := json.NewEncoder(jsonEscaper{w})
	encoder.SetEscapeHTML(false)
	if indent {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(v)
}

// A jsonEscaper escapes DEL, the C1 controls and the direction overrides, which
// encoding/json lets through. A json.Encoder writes whole values, so no
// character is cut between two calls.
type jsonEscaper struct{ w io.Writer }

func (e jsonEscaper) Write(text []byte) (int, error) {
	if !slices.ContainsFunc(text, func(c byte) bool { return c > '~' }) {
		return e.w.Write(text)
	}
	escaped := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r > '~' && escape.IsUnsafe(r) {
			escaped = append(escaped, '\\', 'u', hexDigits[r>>12], hexDigits[r>>8&15], hexDigits[r>>4&15], hexDigits[r&15])
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	_, err := e.w.Write(escaped)
	return len(text), err
}

// A jsonAnswer has llvm-symbolizer's keys, in its order.
type jsonAnswer struct {
	Address    string                             `json:",omitzero"`
	Data       struct{ Name, Size, Start string } `json:",omitzero"`
	Error      struct{ Message string }           `json:",omitzero"`
	Frame      []struct{}                         `json:",omitzero"`
	Loc        []jsonFrame                        `json:",omitzero"`
	ModuleName string
	SymName    string      `json:",omitzero"`
	Symbol     []jsonFrame `json:",omitzero"`
}

type jsonFrame struct {
	Column, Discriminator       int
	FileName, FunctionName      string
	Line                        int
	Source                      string `json:",omitzero"`
	StartAddress, StartFileName string
	StartLine                   int
}

func (p *jsonPrinter) newAnswer(r *request) *jsonAnswer {
	a := &jsonAnswer{ModuleName: r.module.String(), SymName: r.symbol}
	if r.hasAddr {
		a.Address = hexString(r.addr)
	}
	if r.err != nil {
		a.Error.Message = r.err.Error()
	}
	switch {
	case r.kind == dataRequest:
		a.Data.Name, a.Data.Size, a.Data.Start = r.variable.Name, hexString(r.variable.Size), hexString(r.variable.Addr)
	case r.kind == frameRequest:
		a.Frame = []struct{}{}
	case r.symbol != "" && r.err == nil:
		a.Loc = []jsonFrame{}
		if f := &r.frames[0]; f.Function != "" || f.File != "" {
			a.Loc = append(a.Loc, p.newFrame(f))
		}
	case r.err == nil || !r.hasAddr && r.symbol == "": // as in LLVM, a line that is no address has a frame and a bad file has none
		a.Symbol = make([]jsonFrame, len(r.frames))
		for i := range r.frames {
			a.Symbol[i] = p.newFrame(&r.frames[i])
		}
	}
	return a
}

func (p *jsonPrinter) newFrame(f *symbolize.Frame) jsonFrame {
	frame := jsonFrame{Column: f.Column, FileName: f.File, FunctionName: f.Function, Line: f.Line, StartLine: f.StartLine}
	if hasStartAddress(f) {
		frame.StartAddress = hexString(f.Entry)
	}
	if p.source != nil {
		frame.Source = strings.Join(p.source(f), "")
	}
	return frame
}

func hexString(n uint64) string { return string(appendHex(make([]byte, 0, 18), n)) }

// A jsonPrinter writes llvm-symbolizer's JSON.
type jsonPrinter struct {
	pretty  bool
	inArray bool // the answers form one array, instead of one object a line
	source  func(*symbolize.Frame) []string
	array   []*jsonAnswer
}

func (p *jsonPrinter) print(out []byte, r *request) []byte {
	if p.inArray {
		p.array = append(p.array, p.newAnswer(r))
		return out
	}
	return p.encode(out, p.newAnswer(r))
}

// finish returns the array, if it has any answers.
func (p *jsonPrinter) finish() []byte {
	if p.array == nil {
		return nil
	}
	return p.encode(nil, p.array)
}

func (p *jsonPrinter) encode(out []byte, answers any) []byte {
	buffer := bytes.NewBuffer(out)
	encodeJSON(buffer, answers, p.pretty) // strings and integers cannot fail
	return buffer.Bytes()
}
