package service

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"strconv"
	"strings"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/report"
)

const maxAddresses, maxID = 4096, 64

// A request has Frames, or Addresses that share a module and a kind.
type request struct {
	Frames []address `json:"frames"`
	address
	Addresses []string `json:"addresses"`
	Demangle  bool     `json:"demangle"`
}

type address struct {
	module
	Kind    string `json:"kind"`
	Address string `json:"address"` // a string, since JSON numbers lose bits past 2^53
	Return  bool   `json:"return"`
}

var kinds = map[string]report.Kind{"": report.LinkTime, "link": report.LinkTime, "relative": report.Relative, "offset": report.FileOffset}

// A module is an identity. In a request, one ID is enough.
type module struct {
	Name      string `json:"name,omitempty"`
	Format    string `json:"format,omitempty"`
	Arch      string `json:"arch,omitempty"`
	BuildID   string `json:"build_id,omitempty"`
	GoBuildID string `json:"go_build_id,omitempty"`
	DebugID   string `json:"debug_id,omitempty"`
	CodeID    string `json:"code_id,omitempty"`
}

func moduleOf(id debugfind.Identity) module {
	return module{
		Name: id.Name, Format: id.Format, Arch: id.Arch,
		BuildID: hex.EncodeToString(id.BuildID), GoBuildID: id.GoBuildID, DebugID: id.DebugID(), CodeID: id.CodeID,
	}
}

func (m module) identity() (debugfind.Identity, error) {
	buildID, err := hex.DecodeString(strings.ReplaceAll(m.BuildID, "-", "")) // as a UUID is written
	id := debugfind.Identity{
		Name: m.Name, Format: m.Format, Arch: m.Arch,
		BuildID: buildID, GoBuildID: m.GoBuildID, BreakpadID: m.DebugID, CodeID: m.CodeID,
	}
	switch {
	case err != nil || len(buildID) > maxID:
		return id, fmt.Errorf("build_id must be 1 to %d bytes in hex", maxID)
	case id.IsAnonymous():
		return id, errors.New("give build_id, go_build_id, debug_id or code_id")
	}
	return id, nil
}

type reply struct {
	Results []result `json:"results"` // one for each address
	Missing []module `json:"missing,omitempty"`
	NoLines []module `json:"no_lines,omitempty"`
}

type result struct {
	Frames []frame `json:"frames,omitempty"` // innermost first
	Error  string  `json:"error,omitempty"`
}

type frame struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

func (s *service) nameList(ctx context.Context, w http.ResponseWriter, body []byte) error {
	var r request
	if err := json.Unmarshal(body, &r); err != nil {
		return badBody(err)
	}
	frames, err := r.frames()
	if err != nil {
		return badBody(err)
	}
	symbolizer := s.symbolizer
	if r.Demangle {
		symbolizer.Demangle = demangler.Name
	}
	results, summary, err := symbolizer.Resolve(ctx, frames)
	if err == nil {
		err = unreachable(summary)
	}
	if err != nil {
		return err
	}
	if r.Frames == nil && errors.Is(results[0].Err, fs.ErrNotExist) {
		return refusal{http.StatusNotFound, "unknown build ID"}
	}
	answer, err := replyOf(results, summary)
	if err == nil {
		writeJSON(w, http.StatusOK, answer)
	}
	return err
}

func (r *request) frames() (frames []report.Frame, _ error) {
	list := r.Frames
	if count := len(list) + len(r.Addresses); count == 0 || count > maxAddresses || list != nil && r.Addresses != nil {
		return nil, fmt.Errorf("give 1 to %d frames, or as many addresses", maxAddresses)
	}
	for _, text := range r.Addresses {
		r.Address = text
		list = append(list, r.address)
	}
	for i, a := range list {
		f, err := a.frame()
		if err != nil {
			return nil, fmt.Errorf("frame %d: %w", i, err)
		}
		frames = append(frames, f)
	}
	return frames, nil
}

func (a address) frame() (report.Frame, error) {
	kind, known := kinds[a.Kind]
	if !known {
		return report.Frame{}, errors.New("kind must be link, relative or offset")
	}
	addr, err := strconv.ParseUint(strings.TrimPrefix(a.Address, "0x"), 16, 64)
	if err != nil {
		return report.Frame{}, errors.New("the address is no 64-bit number in hex")
	}
	id, err := a.identity()
	return report.Frame{Module: report.Module{Identity: id}, Kind: kind, Addr: addr, Return: a.Return}, err
}

func replyOf(results []symbolize.Result, summary report.Summary) (reply, error) {
	answer := reply{Results: make([]result, len(results))}
	size := 0
	for i, r := range results {
		answer.Results[i].Error = reason(r.Err)
		for _, f := range r.Frames {
			answer.Results[i].Frames = append(answer.Results[i].Frames, frame{Function: f.Function, File: f.File, Line: f.Line})
			size += len(f.Function) + len(f.File) + 64
		}
		if size > maxReply {
			return reply{}, errLong
		}
	}
	for _, m := range summary.Missing {
		answer.Missing = append(answer.Missing, moduleOf(m.Module.Identity))
		logUnreadable(m)
	}
	for _, m := range summary.NoLines {
		answer.NoLines = append(answer.NoLines, moduleOf(m.Module.Identity))
	}
	return answer, nil
}

// logUnreadable keeps the cause, which the client is not told.
func logUnreadable(m report.Missing) {
	if reason(m.Err) == unreadable {
		log.Printf("%q: %q", m.Module, m.Err)
	}
}

const (
	unreadable = "the build's symbols cannot be read"
	needsFile  = "an upload cannot name a frame that is given by a symbol: put the file in the folder of -files"
)

// reason has words of its own, since those of err may hold our paths.
func reason(err error) string {
	miss, isMiss := errors.AsType[symbolize.Miss](err)
	switch {
	case err == nil:
		return ""
	case errors.Is(err, errors.ErrUnsupported) && errors.Is(err, symbolize.ErrNotFound):
		return needsFile
	case errors.Is(err, fs.ErrNotExist):
		return "unknown build"
	case errors.Is(err, objfile.ErrNoLayout):
		return objfile.ErrNoLayout.Error()
	case isMiss:
		return miss.Error()
	case errors.Is(err, symbolize.ErrNotFound):
		return symbolize.ErrNotFound.Error()
	}
	return unreadable
}
