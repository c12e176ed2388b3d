//go:build linux

package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

//go:embed peer.rs
var peerSource []byte

// A peer is the program that symkit is raced against.
type peer struct{ program, version string }

func (r *race) buildPeer() (p peer, err error) {
	p.program = filepath.Join(r.dir, "peer")
	cmd := exec.Command("rustc", "--edition=2021", "-Copt-level=3", "-Clto", "-Ccodegen-units=1", "-o", p.program, "-")
	cmd.Env = append(os.Environ(), "RUSTC_BOOTSTRAP=1") // which opens the toolchain's own crates to us
	cmd.Stdin = bytes.NewReader(peerSource)
	if err := complete(cmd); err != nil {
		return p, fmt.Errorf("the peer needs rustc 1.82 or later, and libdeflate-dev: %w", err)
	}
	p.version, err = peerVersion()
	return p, err
}

// peerVersion reads the crate's version from the source paths in its library.
func peerVersion() (string, error) {
	dir, err := exec.Command("rustc", "--print", "target-libdir").Output()
	if err != nil {
		return "", err
	}
	compiler, err := exec.Command("rustc", "--version").Output()
	if err != nil {
		return "", err
	}
	compiler, _, _ = bytes.Cut(bytes.TrimSpace(compiler), []byte(" ("))
	version := "of unknown version"
	libraries, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "libaddr2line-*"))
	for _, path := range libraries {
		data, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		if match := regexp.MustCompile(`addr2line-(\d+\.\d+\.\d+)`).FindSubmatch(data); match != nil {
			version = string(match[1])
		}
	}
	return fmt.Sprintf("addr2line %s (%s, libdeflate)", version, compiler), nil
}

// A heat is the peer and both of symkit's ways on the same addresses, each in a new process.
type heat struct{ theirs, loop, batch outcome }

// runHeat takes the mode "cold", or "warm" to time further passes too.
func (r *race) runHeat(p peer, mode, path string, addrs []uint64) (h heat, err error) {
	list, err := r.writeAddresses(addrs)
	if err != nil {
		return h, err
	}
	if h.theirs, err = r.measureRunner(exec.Command(p.program, mode, path, list)); err != nil {
		return h, err
	}
	if h.loop, err = r.measureSymkit(mode, path, list); err != nil {
		return h, err
	}
	if h.batch, err = r.measureSymkit("batch", path, list); err != nil {
		return h, err
	}
	// The two differ on a few addresses, and for Go they read different tables.
	const slack = 5
	ours, theirs := h.loop.Frames, h.theirs.Frames
	if ours != h.batch.Frames || ours+slack < theirs*98/100 || theirs+slack < ours*80/100 {
		return h, fmt.Errorf("%s: the work differs: gimli found %d lines, the loop %d and the batch %d", path, theirs, ours, h.batch.Frames)
	}
	if len(addrs) >= 1000 && ours == 0 {
		return h, fmt.Errorf("%s: none of %d addresses has a line: the file needs DWARF, and a list link-time addresses", path, len(addrs))
	}
	return h, nil
}
