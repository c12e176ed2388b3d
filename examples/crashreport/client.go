package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"time"

	"github.com/symkit/symkit/symbolize/proc"
)

// reportPanics runs work, and sends a report to url if that panics.
func reportPanics(url string, work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = send(url, fmt.Sprint(cause), physicalCallers())
		}
	}()
	work()
	return nil
}

// physicalCallers returns a return address for each frame on the machine's stack.
// runtime.Callers also makes one up for each call that was inlined, which the
// server would then show twice.
func physicalCallers() (pcs []uintptr) {
	all := make([]uintptr, maxDepth)
	all = all[:runtime.Callers(3, all)]
	frames, wasInlined := runtime.CallersFrames(all), false
	for range all {
		frame, _ := frames.Next()
		if !wasInlined {
			pcs = append(pcs, frame.PC+1)
		}
		wasInlined = frame.Func == nil
	}
	return pcs
}

func send(url, message string, pcs []uintptr) error {
	self, err := proc.Open(os.Getpid())
	if err != nil {
		return err
	}
	defer self.Close()
	r := report{Message: message}
	for _, pc := range pcs {
		location, _ := self.Normalize(uint64(pc) - 1) // an address in no file stays unknown
		r.Stack = append(r.Stack, proc.Location{BuildID: location.BuildID, Addr: location.Addr})
	}
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: 10 * time.Second}
	response, err := client.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	return nil
}
