package main

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/mlpd"
	"github.com/symkit/symkit/symbolize/jit/nettrace"
	"github.com/symkit/symkit/symbolize/jit/v8log"
)

func init() {
	commands["fold"] = command{usage: "fold [flags] FILE", define: func(flags *flag.FlagSet) func(*console, []string) error {
		allocations := flags.Bool("allocations", false, "count a Mono profile's allocated bytes, not its samples")
		var search searchFlags
		search.define(flags)
		return func(c *console, args []string) error {
			if len(args) != 1 {
				return usageError("fold needs one FILE")
			}
			return fold(c, args[0], *allocations, &search)
		}
	}}
}

// fold prints what could be read before it reports what could not.
func fold(c *console, path string, allocations bool, search *searchFlags) error {
	file, info, err := regular.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	head := make([]byte, 4096)
	n, err := file.ReadAt(head, 0)
	if err != nil && err != io.EOF {
		return err
	}

	stacks := foldedStacks{weights: map[string]*uint64{}}
	var faults []error
	var hint string
	switch head = head[:n]; {
	case mlpd.Detect(head) && allocations:
		faults, hint = stacks.addMono(file, stacks.addAllocations), "no allocations: record with --profile=log:alloc"
	case mlpd.Detect(head):
		faults, hint = stacks.addMono(file, stacks.addSamples), "no samples: record with --profile=log:sample, or try --allocations"
	case nettrace.Detect(head) && allocations:
		return fmt.Errorf("%s: the allocations of a .nettrace file are not read", path)
	case nettrace.Detect(head):
		faults, hint = stacks.addNettrace(file), "no samples: record "+sampleProvider
	case !v8log.Detect(head):
		return fmt.Errorf("%s: neither a V8 log, a .nettrace file nor a Mono log profile", path)
	case allocations:
		return fmt.Errorf("%s: a V8 log has no allocations", path)
	default:
		native := newNativeNames(c, search, info.ModTime())
		defer native.close()
		faults, hint = stacks.addTicks(file, native), "no ticks: record with node --prof"
	}
	err = stacks.write(c.out)
	for _, fault := range faults {
		if fault != nil {
			c.report(fmt.Errorf("%s: %w", path, fault))
		}
	}
	if len(stacks.weights) == 0 && len(c.reported) == 0 {
		c.say(path + ": " + hint)
	}
	return err
}

const (
	unknownFoldFrame = "[unknown]"
	maxFoldName      = 1024 // a name is written again for each stack that it is in
)

// foldedStacks adds up stacks that are built frame by frame, outermost first.
type foldedStacks struct {
	weights map[string]*uint64 // a pointer, so that counting makes no new key
	stack   []byte
}

// push escapes what would end the frame or the line.
func (s *foldedStacks) push(parts ...string) {
	if len(s.stack) > 0 {
		s.stack = append(s.stack, ';')
	}
	for _, part := range parts {
		if len(part) > maxFoldName {
			part = strings.ToValidUTF8(part[:maxFoldName], "") + "..."
		}
		for {
			i := strings.IndexAny(part, ";\u2028\u2029")
			if i < 0 {
				break
			}
			s.stack = escape.Append(s.stack, part[:i])
			// The other bytes of a line separator are now stray, and are escaped as such.
			s.stack, part = append(s.stack, '\\', 'x', hexDigits[part[i]>>4], hexDigits[part[i]&15]), part[i+1:]
		}
		s.stack = escape.Append(s.stack, part)
	}
}

func (s *foldedStacks) count(weight uint64) {
	if len(s.stack) == 0 {
		s.push(unknownFoldFrame)
	}
	sum := s.weights[string(s.stack)]
	if sum == nil {
		sum = new(uint64)
		s.weights[string(s.stack)] = sum
	}
	*sum += weight
	s.stack = s.stack[:0]
}

func (s *foldedStacks) write(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, stack := range slices.Sorted(maps.Keys(s.weights)) {
		fmt.Fprintln(out, stack, *s.weights[stack])
	}
	return out.Flush()
}

func (s *foldedStacks) pushFrames(frames []symbolize.Frame) {
	for _, f := range slices.Backward(frames) {
		switch {
		case f.Function == "" && f.File != "":
			library := f.File[strings.LastIndexAny(f.File, `/\`)+1:]
			s.push("[", strings.Trim(library, "[]"), "]")
		case f.StartLine > 0 && f.File != "":
			s.push(f.Function, " ", f.File, ":", strconv.Itoa(f.StartLine))
		default:
			s.push(cmp.Or(f.Function, unknownFoldFrame))
		}
	}
}

func (s *foldedStacks) addTicks(r io.Reader, native *nativeNames) []error {
	log := v8log.NewReader(r)
	log.Finish()
	for {
		event, err := log.Next()
		if err == io.EOF {
			return log.Problems()
		} else if err != nil {
			return append(log.Problems(), err)
		}
		if event.Kind != v8log.KindTick {
			continue
		}
		native.fill(log, event)
		s.pushFrames(event.Frames)
		if event.State == v8log.CollectingGarbage {
			s.push("[garbage collector]")
		}
		s.count(1)
	}
}

func (s *foldedStacks) addMono(r io.Reader, add func(*mlpd.Profile)) []error {
	profile, err := mlpd.Read(r)
	add(profile)
	if err == nil && profile.Incomplete() {
		err = errors.New("the profile is cut short, or still being written")
	}
	return append(profile.Problems(), err)
}

func (s *foldedStacks) addSamples(profile *mlpd.Profile) {
	for _, sample := range profile.Samples() {
		if s.pushFrames(sample.Stack); sample.Native {
			s.push("[native]") // Mono's guess at its name is often wrong
		}
		s.count(sample.Count)
	}
}

func (s *foldedStacks) addAllocations(profile *mlpd.Profile) {
	for _, allocation := range profile.Allocations() {
		s.pushFrames(allocation.Stack)
		s.push("new ", cmp.Or(allocation.Type, unknownFoldFrame))
		s.count(allocation.Bytes)
	}
}
