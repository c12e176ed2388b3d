package damage

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime/metrics"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/internal/recovered"
)

const childVariable = "SYMKIT_DAMAGE_CHILD"

// caps are what all the uses of one input may take together.
type caps struct {
	time   time.Duration
	memory uint64
}

// An input is small if all its files store fewer bytes than smallInput.
const smallInput = 100_000

var (
	smallCaps = caps{time: allow(2 * time.Second), memory: 256_000_000}
	largeCaps = caps{time: allow(5 * time.Second), memory: 1_000_000_000}
)

// allow adds what the race detector costs.
func allow(d time.Duration) time.Duration {
	if fixture.Race {
		return 10 * d
	}
	return d
}

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		serve()
		return
	}
	os.Exit(m.Run())
}

// A job asks a child to use the files in Dir.
type job struct {
	Use, Dir, Main  string
	Addrs           []uint64
	Dense           uint64 // if not 0, where a large batch of neighbours starts
	Seed, MaxMemory uint64
	MaxCPU, MaxWall time.Duration
}

// An outcome is what came of a job.
type outcome struct {
	Digest    uint64 // of all answers and errors
	Answers   int    // how many lookups gave frames
	CPU, Wall time.Duration
	Memory    uint64 // the most that the child has had so far
	Failure   string
	Overrun   bool // the failure may be the fault of a busy machine or of earlier jobs
}

// mapped returns all that the runtime has taken from the system. It never
// falls, and includes memory that was allocated and not touched.
func mapped() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// serve does jobs until its input ends. A panic ends the process.
func serve() {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for j := new(job); in.Decode(j) == nil; j = new(job) {
		o := watch(j)
		if out.Encode(o); o.Overrun {
			return
		}
	}
}

func watch(j *job) (o outcome) {
	start, startCPU := time.Now(), cpuTime()
	u, done := newUser(j), make(chan struct{})
	go func() {
		uses[j.Use](u)
		close(done)
	}()
	for running := true; running; {
		select {
		case <-done:
			running = false
		case <-time.After(10 * time.Millisecond):
		}
		o = outcome{CPU: cpuTime() - startCPU, Wall: time.Since(start), Memory: mapped()}
		if o.Overrun = o.CPU > j.MaxCPU || o.Wall > j.MaxWall || o.Memory > j.MaxMemory; o.Overrun {
			var stacks bytes.Buffer
			pprof.Lookup("goroutine").WriteTo(&stacks, 1)
			o.Failure = fmt.Sprintf("overrun: %v of CPU, %v in all, %d MB\n%s", o.CPU, o.Wall, o.Memory/1e6, &stacks)
			return o
		}
	}
	o.Answers = u.answers
	if o.Digest, o.Failure = u.digest.Sum64(), u.failure; o.Failure == "" {
		o.Failure = recovered.Take()
	}
	return o
}

// A child is a process that serves jobs. It starts on need.
type child struct {
	cmd      *exec.Cmd
	in       *json.Encoder
	out      *json.Decoder
	messages bytes.Buffer
}

func (c *child) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	c.messages.Reset()
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"=1"), &c.messages
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err = cmd.Start(); err == nil {
		c.cmd, c.in, c.out = cmd, json.NewEncoder(in), json.NewDecoder(out)
	}
	return err
}

func (c *child) stop() {
	if c.cmd != nil {
		c.cmd.Process.Kill()
		c.cmd.Wait()
		c.cmd = nil
	}
}

func (c *child) try(j job) (o outcome) {
	if c.cmd == nil {
		if err := c.start(); err != nil {
			return outcome{Failure: err.Error()}
		}
	}
	process := c.cmd.Process // killed if even its watchdog is stuck
	defer time.AfterFunc(j.MaxWall+time.Minute, func() { process.Kill() }).Stop()
	if c.in.Encode(j) != nil || c.out.Decode(&o) != nil {
		c.cmd.Wait()
		c.cmd = nil
		return outcome{Failure: "the child died:\n" + c.messages.String()}
	}
	if o.Overrun || o.Memory > smallCaps.memory/2 { // or the next job would be blamed for it
		c.stop()
	}
	return o
}

// run does a job under the caps. An overrun counts only if a new process has it
// too. There wall time has more room, since a busy machine stretches it.
func (c *child) run(j job, limits caps) outcome {
	j.MaxCPU, j.MaxWall, j.MaxMemory = limits.time, limits.time, limits.memory
	o := c.try(j)
	if o.Overrun {
		j.MaxWall *= 24
		o = c.try(j)
	}
	return o
}
