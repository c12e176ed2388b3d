//go:build !linux

package main

import (
	"errors"
	"os/exec"
	"time"
)

type sampler struct{}

func startSampled(*exec.Cmd, time.Duration) (*sampler, error) {
	return nil, errors.New("this profiler needs Linux, for perf_event_open")
}

func (*sampler) drain(bool) []record { return nil }
func (*sampler) close()              {}
