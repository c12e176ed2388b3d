//go:build integration && linux

package service

import (
	"bufio"
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
)

var credentials = []string{"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=not-a-secret"}

// A cluster is SeaweedFS on loopback, behind a proxy through which the replicas reach it.
type cluster struct {
	testing.TB
	program, dir string
	ports        []string
	weed         *exec.Cmd
	proxy        *httptest.Server

	intercept       atomic.Pointer[func(*http.Request)] // sees each request before the bucket does
	requests, bytes atomic.Int64
}

func newCluster(t testing.TB) *cluster {
	c := &cluster{TB: t, program: filepath.Join(t.TempDir(), "replica"), dir: t.TempDir(), ports: freePorts(t, 8)}
	c.startBucket()
	if out, err := exec.Command("go", "-C", "../../s3", "build", "-o", c.program).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + c.ports[0]})
	forward.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	forward.ModifyResponse = func(r *http.Response) error {
		c.requests.Add(1)
		if r.Request.Method == "GET" {
			c.bytes.Add(r.ContentLength)
		}
		return nil
	}
	c.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if see := c.intercept.Load(); see != nil {
			(*see)(r)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(c.proxy.Close)
	c.eventually("making the bucket", func() bool {
		shell := exec.Command("weed", "shell", "-master", "127.0.0.1:"+c.ports[2]+"."+c.ports[3])
		shell.Stdin = strings.NewReader("s3.bucket.create -name symbols\ns3.bucket.list\n")
		out, _ := shell.Output()
		return bytes.Contains(out, []byte("symbols"))
	})
	return c
}

func freePorts(t testing.TB, n int) (ports []string) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

func (c *cluster) run(command *exec.Cmd) {
	command.Env = append(os.Environ(), append(credentials, "TMPDIR="+c.TempDir())...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(c, command.Start())
	c.Cleanup(func() { kill(command) })
}

func kill(command *exec.Cmd) {
	command.Process.Kill()
	command.Wait()
}

func (c *cluster) startBucket() {
	args := []string{"server", "-dir=" + c.dir, "-ip=127.0.0.1", "-master.peers=none", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=256", "-volume.max=0", "-s3", "-s3.port.iceberg=0",
		"-s3.localSocket=" + filepath.Join(c.dir, "s3"), "-filer.localSocket=" + filepath.Join(c.dir, "filer")}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, "-"+part+".port="+c.ports[2*i], "-"+part+".port.grpc="+c.ports[2*i+1])
	}
	c.weed = exec.Command("weed", args...)
	c.run(c.weed)
}

// startReplica gives each replica a cache of its own.
func (c *cluster) startReplica() (url string, _ *exec.Cmd) {
	replica := exec.Command(c.program, "-listen=127.0.0.1:0", "-endpoint="+c.proxy.URL, "-bucket=symbols", "-retry=100ms")
	log, err := replica.StderrPipe()
	must(c, err)
	c.run(replica)
	line, _ := bufio.NewReader(log).ReadString('\n')
	_, address, ok := strings.Cut(line, "listening on ")
	if !ok {
		c.Fatal(line)
	}
	go io.Copy(io.Discard, log)
	return "http://" + strings.TrimSpace(address), replica
}

func (c *cluster) eventually(what string, done func() bool) {
	c.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatal("gave up on ", what)
		}
	}
}

// upload tries until it is acknowledged, as a client would.
func (c *cluster) upload(replica string, file []byte) {
	c.Helper()
	c.eventually("an upload", func() bool {
		response, body := send(c, replica+"/upload", file)
		if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusServiceUnavailable {
			c.Fatalf("upload: got %d, %s", response.StatusCode, body)
		}
		return response.StatusCode == http.StatusOK
	})
}

// A build is the fixture under an ID of its own, and a crash in it.
type build struct{ file, crash []byte }

func newBuild(t *testing.T, number int) build {
	id := buildID(t)
	own := append([]byte{^id[0], byte(number)}, id[2:]...)
	return build{bytes.ReplaceAll(fixture.Read(t, program), id, own), tombstone(own, fixture.Mark(t, program, "leaf"))}
}

// names reports whether a replica names the crash. Short of that it must refuse, or change nothing.
func (b build) names(t *testing.T, replica string) bool {
	t.Helper()
	response, got := send(t, replica+"/report", b.crash)
	named := bytes.Contains(got, leafAt(t))
	if !named && response.StatusCode != http.StatusServiceUnavailable && !bytes.Equal(got, b.crash) {
		t.Fatalf("got %d, %s", response.StatusCode, got)
	}
	return named
}

// statusWithin returns 0 if there is no reply in time.
func statusWithin(limit time.Duration, url string, body []byte) int {
	response, err := (&http.Client{Timeout: limit}).Post(url, "", bytes.NewReader(body))
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}

func TestReplicasOnS3(t *testing.T) {
	c := newCluster(t)
	first, _ := c.startReplica()
	second, _ := c.startReplica()
	var acknowledged []build
	upload := func(replica string, b build) {
		c.upload(replica, b.file)
		acknowledged = append(acknowledged, b)
	}

	t.Log("an upload to one answers from the other")
	b := newBuild(t, 0)
	upload(first, b)
	if !b.names(t, second) {
		t.Error("the other replica lacks the upload")
	}

	t.Log("a report comes before its symbols")
	b = newBuild(t, 1)
	if b.names(t, second) {
		t.Error("a build was named before its upload")
	}
	upload(first, b)
	c.eventually("the report that came early", func() bool { return b.names(t, second) })

	t.Log("a replica is killed at each of its writes")
	kills := 0
	for survived := false; !survived; kills++ {
		b = newBuild(t, 10+kills)
		doomed, process := c.startReplica()
		var writes atomic.Int64
		fatal := int64(kills + 1)
		c.intercept.Store(new(func(r *http.Request) {
			if r.Method == "PUT" && writes.Add(1) == fatal {
				process.Process.Kill()
				r.Body = io.NopCloser(io.LimitReader(r.Body, r.ContentLength/2))
			}
		}))
		survived = statusWithin(time.Minute, doomed+"/upload", b.file) == http.StatusOK
		c.intercept.Store(nil)
		if named := b.names(t, second); survived && !named {
			t.Error("an acknowledged upload is lost")
		}
		upload(first, b)
		c.eventually("the repeated upload", func() bool { return b.names(t, second) })
	}
	if kills < 2 {
		t.Error("no replica was killed")
	}

	t.Log("the bucket hangs, and then is gone")
	stored, offered := newBuild(t, 2), newBuild(t, 3)
	upload(first, stored)
	refusesAll := func(limit time.Duration, want int) {
		t.Helper()
		if got := statusWithin(limit, second+"/report", stored.crash); got != want {
			t.Errorf("a report: got %d, want %d", got, want)
		}
		if got := statusWithin(limit, first+"/upload", offered.file); got != want {
			t.Errorf("an upload: got %d, want %d", got, want)
		}
	}
	must(t, c.weed.Process.Signal(syscall.SIGSTOP))
	refusesAll(300*time.Millisecond, 0)
	kill(c.weed)
	refusesAll(time.Minute, http.StatusServiceUnavailable)
	c.startBucket()
	upload(first, offered)

	fresh, _ := c.startReplica()
	for _, b := range acknowledged {
		for _, replica := range []string{first, second, fresh} {
			c.eventually("an acknowledged upload", func() bool { return b.names(t, replica) })
		}
	}
}

// BenchmarkReplica posts tombstones of 30 frames in SYMKIT_BENCH_FILE, an ELF file,
// with 20 ms added to each request to the bucket.
func BenchmarkReplica(b *testing.B) {
	file, err := os.ReadFile(os.Getenv("SYMKIT_BENCH_FILE"))
	if err != nil {
		b.Skip("set SYMKIT_BENCH_FILE")
	}
	crash := crashesIn(b, file)
	c := newCluster(b)
	uploader, _ := c.startReplica()
	c.upload(uploader, file)
	c.intercept.Store(new(func(*http.Request) { time.Sleep(20 * time.Millisecond) }))
	name := func(b *testing.B, replica string, text []byte) {
		if response, got := send(b, replica+"/report", text); response.Header.Get("Frames-Unnamed") != "0" {
			b.Errorf("got %d, %s", response.StatusCode, got)
		}
	}
	b.Run("cold", func(b *testing.B) {
		c.requests.Store(0)
		c.bytes.Store(0)
		for b.Loop() {
			b.StopTimer()
			replica, process := c.startReplica()
			b.StartTimer()
			name(b, replica, crash())
			b.StopTimer()
			kill(process)
			b.StartTimer()
		}
		b.ReportMetric(float64(c.requests.Load())/float64(b.N), "requests/op")
		b.ReportMetric(float64(c.bytes.Load())/float64(b.N), "fetched-B/op")
	})
	replica, _ := c.startReplica()
	var crashes [100][]byte
	for i := range crashes {
		crashes[i] = crash()
		name(b, replica, crashes[i])
	}
	b.Run("warm", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for i := 0; pb.Next(); i++ {
				name(b, replica, crashes[i%len(crashes)])
			}
		})
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "reports/s")
	})
}

// crashesIn returns a maker of tombstones, with each frame in a random function.
func crashesIn(t testing.TB, file []byte) func() []byte {
	f, err := elf.NewFile(bytes.NewReader(file))
	must(t, err)
	note, err := f.Section(".note.gnu.build-id").Data()
	must(t, err)
	symbols, err := f.Symbols()
	must(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	return func() []byte {
		var pcs []uint64
		for len(pcs) < 30 {
			if s := symbols[random.IntN(len(symbols))]; elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 {
				pcs = append(pcs, s.Value+random.Uint64N(s.Size))
			}
		}
		return tombstone(note[16:], pcs...)
	}
}
