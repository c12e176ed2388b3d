package etw

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"testing/quick"
	"unicode/utf8"

	"github.com/symkit/symkit/symbolize"
)

type decodeCase struct {
	record Record
	want   Event
}

func decodeCases(p int) []decodeCase {
	method := func(provider GUID, id u16, source u64, line u32, name any) Record {
		return rec(provider, id, p, ptr(3), ptr(0x1000), u64(0x20), u32(0), u16(0), u16(0), source, line, line, name)
	}
	source := func(id u16) Record { return rec(JScriptProvider, id, p, u64(5), ptr(3), u32(0), "é.js") }
	js := func(kind Kind, source u64, line int, name string) Event {
		return Event{Kind: kind, Context: 3, Start: 0x1000, Size: 0x20, SourceID: source, Line: line, Column: line, Name: name}
	}
	clr := func(provider GUID, id u16) Record { return clrMethod(provider, id, 0x1000, 0x20, "A.B", "C") }
	net := func(kind Kind) Event {
		return Event{Kind: kind, Start: 0x1000, Size: 0x20, Name: "A.B.C", Signature: "void ()", MethodID: 1, ModuleID: 2, Token: 0x6000001}
	}
	script := func(kind Kind) Event { return Event{Kind: kind, Context: 3, SourceID: 5, Name: "é.js"} }
	return []decodeCase{
		{method(NodeProvider, 9, 0, 1, "f😀"), js(KindAdd, 0, 0, "f😀")},
		{method(NodeProvider, 9, 0, 1, []byte("f\x00g\x00")), js(KindAdd, 0, 0, "fg")},
		{method(NodeProvider, 9, 0, 1, []byte("f\x00g")), js(KindAdd, 0, 0, "f")},
		{method(NodeProvider, 9, 0, 1, []byte{}), js(KindAdd, 0, 0, "")},
		{rec(NodeProvider, 21, p, ptr(0x1000), ptr(0)), Event{Kind: KindRemove, Start: 0x1000}},
		{rec(NodeProvider, 22, p, ptr(0x1000), ptr(0x2000)), Event{Kind: KindMove, Start: 0x1000, To: 0x2000}},
		{rec(NodeProvider, 23, p, u32(0)), Event{Kind: KindReset}},
		{rec(NodeProvider, 23, p), Event{Kind: KindReset}},
		{method(JScriptProvider, 9, 5, 12, "f"), js(KindAdd, 5, 12, "f")},
		{method(JScriptProvider, 9, 5, 12, "LazyCompile:*f\x00"), js(KindAdd, 5, 12, "f")},
		{method(JScriptProvider, 9, 0, 0xffffffff, "Builtin:Add"), js(KindAdd, 0, 0, "Builtin:Add")},
		{method(JScriptProvider, 5, 5, 1, "f"), js(KindRundown, 5, 1, "f")},
		{method(JScriptProvider, 6, 5, 1, "f"), js(KindRundown, 5, 1, "f")},
		{method(JScriptProvider, 10, 5, 1, "f"), js(KindRemove, 5, 1, "f")},
		{source(39), script(KindSourceLoad)},
		{source(40), script(KindSourceLoad)},
		{source(41), script(KindSourceLoad)},
		{source(42), script(KindSourceUnload)},
		{clr(CLRProvider, 141), Event{Kind: KindAdd, Start: 0x1000, Size: 0x20, MethodID: 1, ModuleID: 2, Token: 0x6000001}},
		{clr(CLRProvider, 142), Event{Kind: KindRemove, Start: 0x1000, Size: 0x20, MethodID: 1, ModuleID: 2, Token: 0x6000001}},
		{clr(CLRProvider, 143), net(KindAdd)},
		{clr(CLRProvider, 144), net(KindRemove)},
		{clr(CLRRundownProvider, 143), net(KindRundown)},
		{clr(CLRRundownProvider, 144), net(KindRundown)},
		{ // a helper of the runtime
			rec(CLRProvider, 143, p, u64(0x1000), u64(0), u64(0x1000), u32(0x20), u32(0), u32(0x10), "NULL", "@NewObject", "NULL", u16(9)),
			Event{Kind: KindAdd, Start: 0x1000, Size: 0x20, Name: "@NewObject", MethodID: 0x1000},
		},
		{clr(CLRProvider, 145), Event{}},
		{clr(GUID{}, 143), Event{}},
	}
}

func TestDecode(t *testing.T) {
	for _, p := range []int{4, 8} {
		for i, c := range decodeCases(p) {
			if c.want.Kind != KindOther {
				c.want.PID, c.want.Time = 7, 99
			}
			if got, err := Decode(at(99, c.record)); got != c.want || err != nil {
				t.Errorf("case %d, %d-byte pointers: got %+v, %v; want %+v", i, p, got, err, c.want)
			}
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	for cause, r := range map[string]Record{
		"47 bytes is too short": rec(NodeProvider, 9, 8, [47]byte{}),
		"39 bytes is too short": rec(JScriptProvider, 9, 4, [39]byte{}),
		"8 bytes is too short":  rec(NodeProvider, 22, 8, ptr(1)),
		"40 bytes is too short": rec(CLRProvider, 143, 8, [36]byte{}, "A"),
		"pointer size is 0":     rec(NodeProvider, 21, 0, u64(1)),
		"pass the last address": clrMethod(CLRProvider, 143, 1<<64-2, 9, "A", "b"),
	} {
		r.Offset = 123
		_, err := Decode(r)
		if d, ok := errors.AsType[*symbolize.DamageError](err); !ok || d.Offset != 123 || !strings.Contains(d.Cause, cause) {
			t.Errorf("got %v, want damage at 123: %s", err, cause)
		}
	}
}

func TestProviders(t *testing.T) {
	for want, g := range map[string]GUID{
		"77754E9B-264B-4D8D-B981-E4135C1ECB0C": NodeProvider,
		"57277741-3638-4A4B-BDBA-0AC6E45DA56C": JScriptProvider,
		"E13C0D23-CCBC-4E12-931B-D9CC2EEE27E4": CLRProvider,
		"A669021C-C450-4609-A035-5AF59AF4DF18": CLRRundownProvider,
	} {
		if !strings.EqualFold(g.String(), want) {
			t.Errorf("got %v, want %s", g, want)
		}
	}
}

func TestEncoderFollowsLayout(t *testing.T) {
	for _, p := range []int{4, 8} {
		e := Encoder{WordSize: p, PID: 7}
		add, _ := e.Add(0x500001000, 0x20, "LazyCompile:*f")
		for _, c := range [][2]Record{
			{add, rec(NodeProvider, 9, p, ptr(0), ptr(0x500001000), u64(0x20), u32(0x1000), u16(0), u16(1), u64(0), u32(1), u32(1), "f")},
			{e.Remove(1), rec(NodeProvider, 21, p, ptr(1), ptr(0))},
			{e.Move(1, 2), rec(NodeProvider, 22, p, ptr(1), ptr(2))},
			{e.Reset(), rec(NodeProvider, 23, p, u32(0))},
		} {
			got, want := c[0], c[1]
			if !bytes.Equal(got.Payload, want.Payload) || got.ID != want.ID || got.Provider != NodeProvider || got.WordSize != p || got.PID != 7 {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
}

func TestEncoderNames(t *testing.T) {
	for name, want := range map[string]string{
		"LazyCompile:*f a.js:1": "f a.js:1",
		"Script:~ a.js":         " a.js",
		"Function:**f":          "*f",
		"RegExp:^a+":            "^a+",
		"Eval:~":                "",
		"JS:*'f":                "f",
		"JS:o+f":                "f",
		"Eval:^f":               "f",
		"RegExp:~a":             "~a",
		"JS:^f":                 "f",
		"Function:a\x00b":       "a",
		"Function:a" + strings.Repeat("😀", 20000): "a" + strings.Repeat("😀", 15999),
	} {
		r, ok := Encoder{}.Add(1, 2, name)
		if e, err := Decode(r); !ok || err != nil || e.Name != want {
			t.Errorf("%.30q became %.30q, %v, %v", name, e.Name, ok, err)
		}
	}
	for _, name := range []string{"Builtin:Add", "Stub:CEntry", "LoadIC:x", "f", "", "Script", "Script:"} {
		if _, ok := (Encoder{}).Add(1, 2, name); ok {
			t.Errorf("%q was not dropped", name)
		}
	}
}

func TestDecodeUndoesEncode(t *testing.T) {
	if err := quick.Check(func(start, size u32, name string, wide bool) bool {
		e := Encoder{WordSize: 4}
		if wide {
			e.WordSize = 8
		}
		name = strings.ReplaceAll(name, "\x00", "")
		r, _ := e.Add(u64(start), u64(size), "Script:~"+name)
		got, err := Decode(r)
		return err == nil && got == Event{Kind: KindAdd, Start: u64(start), Size: u64(size), Name: name}
	}, quickConfig(500)); err != nil {
		t.Error(err)
	}
}

func FuzzDecode(f *testing.F) {
	providers := []GUID{NodeProvider, JScriptProvider, CLRProvider, CLRRundownProvider, ProcessProvider}
	for _, c := range decodeCases(8) {
		for i := range providers {
			f.Add(byte(i), byte(c.record.ID), byte(8), c.record.Payload)
		}
	}
	f.Fuzz(func(t *testing.T, provider, id, pointerSize byte, payload []byte) {
		e, err := Decode(Record{
			Provider: providers[int(provider)%len(providers)], ID: u16(id), Opcode: id, Version: 2,
			WordSize: int(pointerSize), Payload: payload,
		})
		if err != nil && (e != Event{} || !errors.As(err, new(*symbolize.DamageError))) || !utf8.ValidString(e.Name) {
			t.Fatalf("got %+v, %v", e, err)
		}
		tr := NewTracker()
		if tr.Apply(e); e.Kind == KindAdd && e.Size > 0 {
			wantName(t, tr.Map(e.PID), e.Start+e.Size-1, e.Name)
		}
	})
}
