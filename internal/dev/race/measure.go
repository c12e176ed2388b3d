//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// An outcome is one run of a program, in a process of its own.
type outcome struct {
	timing
	whole  time.Duration
	peakMB float64
}

// measure runs cmd under GNU time. The kernel's figure for a child of ours would
// start at our own size.
func (r *race) measure(cmd *exec.Cmd) (o outcome, err error) {
	report := filepath.Join(r.dir, "peak")
	timed := exec.Command("time", append([]string{"-f", "%M", "-o", report}, cmd.Args...)...)
	timed.Env, timed.Stdin, timed.Stdout = cmd.Env, cmd.Stdin, cmd.Stdout
	start := time.Now()
	if err := complete(timed); err != nil {
		return o, err
	}
	o.whole = time.Since(start)
	text, err := os.ReadFile(report)
	if err != nil {
		return o, err
	}
	kilobytes, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	o.peakMB = kilobytes / 1024
	return o, err
}

func complete(cmd *exec.Cmd) error {
	var messages strings.Builder
	cmd.Stderr = &messages
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%.2000s", cmd, err, &messages)
	}
	return nil
}

func (r *race) measureRunner(cmd *exec.Cmd) (outcome, error) {
	var printed strings.Builder
	cmd.Stdout = &printed
	o, err := r.measure(cmd)
	if err == nil {
		err = json.Unmarshal([]byte(printed.String()), &o.timing)
	}
	return o, err
}

// measureSymkit keeps a loop on one core, where the collector has none of its own.
func (r *race) measureSymkit(mode, path, list string) (outcome, error) {
	self, err := os.Executable()
	if err != nil {
		return outcome{}, err
	}
	cmd := exec.Command(self, path, list)
	if mode != "batch" {
		var allowed unix.CPUSet
		if err := unix.SchedGetaffinity(0, &allowed); err != nil {
			return outcome{}, err
		}
		core := 0
		for !allowed.IsSet(core) {
			core++
		}
		cmd = exec.Command("taskset", append([]string{"-c", strconv.Itoa(core)}, cmd.Args...)...)
	}
	cmd.Env = append(os.Environ(), runnerVariable+"="+mode)
	return r.measureRunner(cmd)
}

// A series is one figure over paired runs. Less is better.
type series struct{ ours, theirs []float64 }

func (s *series) add(ours, theirs float64) {
	s.ours, s.theirs = append(s.ours, ours), append(s.theirs, theirs)
}

// ratio is taken run by run, which cancels much of a machine's changing speed.
func (s *series) ratio() float64 {
	ratios := make([]float64, len(s.ours))
	for i := range ratios {
		ratios[i] = s.theirs[i] / s.ours[i]
	}
	return median(ratios)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

// figure rounds to no more digits than a noisy machine supports.
func figure(value float64) string {
	switch {
	case value < 1:
		return fmt.Sprintf("%.2f", value)
	case value < 10:
		return fmt.Sprintf("%.1f", value)
	}
	return withCommas(int(math.Round(value)))
}
