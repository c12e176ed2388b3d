package main

import (
	"slices"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
	"github.com/symkit/symkit/wasmmap/wazerotrace"
)

// cutName heads a stack whose outer callers wazero did not give.
const cutName = "[cut]"

type builder struct {
	profile   *profile.Profile
	names     *demangle.Demangler
	locations map[wazerotrace.Site]*profile.Location
	functions map[profile.Function]*profile.Function
	module    *wasmdebug.Module
}

// buildProfile symbolizes each distinct site once. The problems are those of
// the module's debug information, such as a debug file from another build.
func buildProfile(root *node, path string) (p *profile.Profile, problems []error) {
	b := builder{
		profile: &profile.Profile{
			SampleType: []*profile.ValueType{
				{Type: "calls", Unit: "count"},
				{Type: "alloc_objects", Unit: "count"},
				{Type: "alloc_space", Unit: "bytes"},
			},
			DefaultSampleType: "calls",
			// The flags keep pprof from trying to symbolize the module itself.
			Mapping: []*profile.Mapping{{ID: 1, File: path, HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}},
		},
		names:     demangle.New(demangle.NoParams),
		locations: make(map[wazerotrace.Site]*profile.Location),
		functions: make(map[profile.Function]*profile.Function),
	}
	b.addSamples(root, nil)
	if b.module != nil {
		problems = b.module.Problems()
	}
	return b.profile, problems
}

func (b *builder) addSamples(parent *node, callers []*profile.Location) {
	for _, n := range parent.children {
		stack := slices.Concat([]*profile.Location{b.location(n.site)}, callers)
		if n.calls > 0 {
			b.profile.Sample = append(b.profile.Sample, &profile.Sample{Location: stack, Value: []int64{n.calls, n.objects, n.bytes}})
		}
		b.addSamples(n, stack)
	}
}

func (b *builder) location(site wazerotrace.Site) *profile.Location {
	if known := b.locations[site]; known != nil {
		return known
	}
	if site.Module != nil {
		b.module = site.Module
	}
	location := &profile.Location{ID: uint64(len(b.locations) + 1), Mapping: b.profile.Mapping[0], Address: uint64(site.Location.CodeOffset)}
	for _, frame := range (wazerotrace.Stack{site}).Frames() {
		location.Line = append(location.Line, profile.Line{Function: b.function(frame), Line: int64(frame.Line), Column: int64(frame.Column)})
	}
	b.locations[site], b.profile.Location = location, append(b.profile.Location, location)
	return location
}

func (b *builder) function(frame wazerotrace.Frame) *profile.Function {
	key := profile.Function{Name: b.names.Name(frame.Function), SystemName: frame.Function, Filename: frame.File, StartLine: int64(frame.StartLine)}
	if frame.Gap {
		key.Name = cutName
	}
	if known := b.functions[key]; known != nil {
		return known
	}
	function := key
	function.ID = uint64(len(b.functions) + 1)
	b.functions[key], b.profile.Function = &function, append(b.profile.Function, &function)
	return &function
}
