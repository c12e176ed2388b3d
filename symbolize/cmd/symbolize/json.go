package main

import "github.com/symkit/symkit/symbolize"

// A jsonPrinter writes llvm-symbolizer's JSON, with its keys in its order. It
// appends by hand because reflection would cost more than the lookups do.
type jsonPrinter struct {
	pretty  bool
	inArray bool // the answers form one array, instead of one object a line

	out   []byte
	depth int
	empty bool // the innermost array or object has no element yet
}

func (p *jsonPrinter) print(out []byte, r *request) []byte {
	p.out = out
	if p.inArray {
		if p.depth == 0 {
			p.open('[')
		}
		p.element()
	}
	p.answer(r)
	if !p.inArray {
		p.out = append(p.out, '\n')
	}
	return p.out
}

// finish returns what ends the array, if one was begun.
func (p *jsonPrinter) finish() []byte {
	if p.depth == 0 {
		return nil
	}
	p.out = nil
	p.close(']')
	return append(p.out, '\n')
}

func (p *jsonPrinter) answer(r *request) {
	p.open('{')
	if r.hasAddr {
		p.hex("Address", r.addr)
	}
	if r.kind == dataRequest {
		p.key("Data").open('{')
		p.text("Name", r.variable.name)
		p.hex("Size", r.variable.size)
		p.hex("Start", r.variable.start)
		p.close('}')
	}
	if r.err != nil {
		p.key("Error").open('{')
		p.text("Message", r.err.Error())
		p.close('}')
	}
	if r.kind == frameRequest {
		p.key("Frame").open('[')
		p.close(']')
	}
	p.text("ModuleName", r.module)
	// As in LLVM, a line that is no address has a frame and a bad file has none.
	if r.kind == codeRequest && (r.err == nil || !r.hasAddr) {
		p.key("Symbol").open('[')
		for i := range r.frames {
			p.frame(&r.frames[i])
		}
		p.close(']')
	}
	p.close('}')
}

func (p *jsonPrinter) frame(f *symbolize.Frame) {
	p.element()
	p.open('{')
	p.number("Column", f.Column)
	p.number("Discriminator", 0)
	p.text("FileName", f.File)
	p.text("FunctionName", f.Function)
	p.number("Line", f.Line)
	if hasStartAddress(f) {
		p.hex("StartAddress", f.Entry)
	} else {
		p.text("StartAddress", "")
	}
	p.text("StartFileName", "")
	p.number("StartLine", f.StartLine)
	p.close('}')
}

func (p *jsonPrinter) text(key, value string) {
	p.key(key)
	p.out = appendJSONString(p.out, value)
}

func (p *jsonPrinter) number(key string, value int) {
	p.key(key)
	p.out = appendInt(p.out, value)
}

func (p *jsonPrinter) hex(key string, value uint64) {
	p.key(key)
	p.out = append(appendHex(append(p.out, '"'), value), '"')
}

func (p *jsonPrinter) key(name string) *jsonPrinter {
	p.element()
	p.out = append(append(append(p.out, '"'), name...), '"', ':')
	if p.pretty {
		p.out = append(p.out, ' ')
	}
	return p
}

func (p *jsonPrinter) element() {
	if !p.empty {
		p.out = append(p.out, ',')
	}
	p.empty = false
	p.indent()
}

func (p *jsonPrinter) open(bracket byte) {
	p.out = append(p.out, bracket)
	p.depth++
	p.empty = true
}

func (p *jsonPrinter) close(bracket byte) {
	if p.depth--; !p.empty {
		p.indent()
	}
	p.out = append(p.out, bracket)
	p.empty = false
}

func (p *jsonPrinter) indent() {
	if p.pretty {
		p.out = append(p.out, '\n')
		for range p.depth {
			p.out = append(p.out, "  "...)
		}
	}
}
