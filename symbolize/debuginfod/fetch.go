package debuginfod

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	stallBytes = 100 << 10 // must arrive within each Config.Timeout
	firstPause = 200 * time.Millisecond
	maxPause   = 10 * time.Second
)

// A transient is a fault that may be gone after a pause.
type transient struct {
	error
	pause time.Duration // that the server asked for
}

func (t transient) Unwrap() error { return t.error }

// errAbsent is one server's miss, which is not yet ErrNotExist.
var errAbsent = errors.New("not found")

// fetch puts a into the cache. Every server gets its turn before any is tried
// again, so one that is down does not hold up the next.
func (c *Client) fetch(ctx context.Context, a artifact, id []byte) error {
	switch {
	case c.cache.has(a, id): // a download ended since the caller looked
		return nil
	case len(c.servers) == 0:
		return ErrNoServers
	case c.cache.missed(a):
		return fmt.Errorf("%w (remembered in %s)", ErrNotExist, c.cache.path(a))
	}
	c.cache.cleanIfDue()
	faults := make([]error, len(c.servers))
	backoff := firstPause
	for round := 0; ; round++ {
		var pause time.Duration
		for i := range c.servers {
			if _, again := faults[i].(transient); round > 0 && !again {
				continue
			}
			if faults[i] = c.download(ctx, &c.servers[i], a, id); faults[i] == nil {
				return nil
			} else if ctx.Err() != nil {
				return ctx.Err()
			}
			if t, ok := faults[i].(transient); ok {
				pause = max(pause, t.pause, backoff/2+rand.N(backoff/2))
			}
		}
		if pause == 0 || round >= c.config.Retries {
			return c.giveUp(a, faults)
		}
		select {
		case <-time.After(pause):
			backoff = min(2*backoff, maxPause)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// giveUp remembers a miss only if all agree: a server that failed may have the file.
func (c *Client) giveUp(a artifact, faults []error) error {
	var texts []string
	absent := true
	for i, err := range faults {
		texts = append(texts, c.servers[i].name+": "+err.Error())
		absent = absent && err == errAbsent
	}
	if absent {
		c.cache.rememberMiss(a)
		return ErrNotExist
	}
	return &textError{strings.Join(texts, "; "), errors.Join(faults...)}
}

// download makes one request.
func (c *Client) download(ctx context.Context, s *server, a artifact, id []byte) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := func(d time.Duration, format string) (restart, stop func() bool) {
		if d < 0 {
			never := func() bool { return false }
			return never, never
		}
		t := time.AfterFunc(d, func() { cancel(fmt.Errorf(format, ErrTimeout, d)) })
		return func() bool { return t.Reset(d) }, t.Stop
	}
	_, stopTotal := deadline(c.config.MaxTime, "%w: not done in %v")
	defer stopTotal()
	alive, stopStall := deadline(c.config.Timeout, "%w: under 100 KiB in %v")
	defer stopStall()
	networkFault := func(err error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if _, badCertificate := errors.AsType[*tls.CertificateVerificationError](err); badCertificate || errors.Is(err, errRedirect) {
			return s.redact(err)
		}
		return transient{error: s.redact(err)}
	}

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.base.JoinPath("buildid", a.id, a.kind).String(), nil)
	if err != nil {
		return s.redact(err)
	}
	req.Header = s.header.Clone()
	if c.config.MaxSize > 0 {
		req.Header.Set("X-Debuginfod-Maxsize", strconv.FormatInt(c.config.MaxSize, 10))
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return networkFault(err)
	}
	defer resp.Body.Close()
	if err := c.checkStatus(resp); err != nil {
		return err
	}
	p := Progress{BuildID: a.id, Kind: a.kind, Server: s.name, Total: announcedSize(resp)}
	if err := c.checkSize(p.Total); err != nil {
		return err
	}

	c.config.Progress(p)
	defer func() {
		p.Done, p.Err = true, err
		c.config.Progress(p)
	}()
	return c.cache.put(a, id, func(w io.Writer) error {
		buf := make([]byte, 64<<10)
		reported, lastAlive := time.Now(), int64(0)
		for {
			n, readErr := resp.Body.Read(buf)
			p.Bytes += int64(n)
			if err := c.checkSize(p.Bytes); err != nil {
				return err
			}
			if _, err := w.Write(buf[:n]); err != nil {
				return err
			}
			switch {
			case readErr == io.EOF && p.Bytes < p.Total:
				return networkFault(io.ErrUnexpectedEOF)
			case readErr == io.EOF:
				return nil
			case readErr != nil:
				return networkFault(readErr)
			}
			if p.Bytes-lastAlive >= stallBytes {
				lastAlive = p.Bytes
				alive()
			}
			if time.Since(reported) >= progressInterval {
				reported = time.Now()
				c.config.Progress(p)
			}
		}
	})
}

// announcedSize prefers debuginfod's own header, which survives a proxy that
// compresses the body or drops its length.
func announcedSize(resp *http.Response) int64 {
	if n, err := strconv.ParseInt(resp.Header.Get("X-Debuginfod-Size"), 10, 64); err == nil && n > 0 {
		return n
	}
	return resp.ContentLength
}

func (c *Client) checkSize(n int64) error {
	if c.config.MaxSize > 0 && n > c.config.MaxSize {
		return c.tooLarge()
	}
	return nil
}

func (c *Client) tooLarge() error {
	return fmt.Errorf("%w of %d bytes", ErrTooLarge, c.config.MaxSize)
}

// checkStatus shows none of the server's own words, which may echo a credential.
func (c *Client) checkStatus(resp *http.Response) error {
	code := resp.StatusCode
	switch {
	case code == http.StatusOK:
		return nil
	case code == http.StatusNotFound, code == http.StatusGone:
		return errAbsent
	case code == http.StatusNotAcceptable && c.config.MaxSize > 0: // the answer to X-Debuginfod-Maxsize
		return c.tooLarge()
	}
	err := fmt.Errorf("status %d %s", code, http.StatusText(code))
	if code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= 500 && code != http.StatusNotImplemented {
		if pause := retryAfter(resp.Header.Get("Retry-After")); pause <= maxPause {
			return transient{err, pause}
		}
	}
	return err
}

func retryAfter(text string) time.Duration {
	if date, err := http.ParseTime(text); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseInt(text, 10, 32)
	return time.Duration(seconds) * time.Second
}
