package download

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/symkit/symkit/internal/regular"
)

const stallBytes = 100 << 10 // must arrive within each Limits.Timeout

// try makes one request. It saves the file only if win agrees, which it asks
// when the first byte has come.
func (t *Transport) try(ctx context.Context, s *Server, req *Request, win func() bool) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := func(d time.Duration, format string) (restart, stop func() bool) {
		if d < 0 {
			never := func() bool { return false }
			return never, never
		}
		timer := time.AfterFunc(d, func() { cancel(fmt.Errorf(format, ErrTimeout, d)) })
		return func() bool { return timer.Reset(d) }, timer.Stop
	}
	_, stopTotal := deadline(t.limits.MaxTime, "%w: not done in %v")
	defer stopTotal()
	alive, stopStall := deadline(t.limits.Timeout, "%w: under 100 KiB in %v")
	defer stopStall()

	open := t.openURL
	if s.dir != "" {
		open = openFile
	}
	body, size, err := open(ctx, s, req)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := t.checkSize(size); err != nil {
		return err
	}
	r := bufio.NewReader(body)
	if _, err := r.Peek(1); err != nil && err != io.EOF {
		return s.fault(ctx, err)
	}
	if !win() {
		return errUnheard
	}

	p := Progress{Server: s.Name, Total: size}
	req.Progress(p)
	defer func() {
		p.Done, p.Err = true, err
		req.Progress(p)
	}()
	receive := func(w io.Writer) error {
		buf := make([]byte, 64<<10)
		reported, lastAlive := time.Now(), int64(0)
		for ctx.Err() == nil {
			n, readErr := r.Read(buf)
			p.Bytes += int64(n)
			if err := t.checkSize(p.Bytes); err != nil {
				return err
			}
			if _, err := w.Write(buf[:n]); err != nil {
				return err
			}
			switch {
			case readErr == io.EOF && p.Bytes < p.Total:
				return s.fault(ctx, io.ErrUnexpectedEOF)
			case readErr == io.EOF:
				return nil
			case readErr != nil:
				return s.fault(ctx, readErr)
			}
			if p.Bytes-lastAlive >= stallBytes {
				lastAlive = p.Bytes
				alive()
			}
			if time.Since(reported) >= progressInterval {
				reported = time.Now()
				req.Progress(p)
			}
		}
		return context.Cause(ctx)
	}
	if req.Unpack == nil {
		return save(req, receive)
	}
	return save(req, func(w io.Writer) error {
		return unpack(req, &boundedWriter{ctx: ctx, t: t, w: w}, func(archive io.Writer) error {
			defer stopStall() // the time that unpacking takes is not the server's
			return receive(archive)
		})
	})
}

// fault says whether an error of the connection may pass.
func (s *Server) fault(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, badCertificate := errors.AsType[*tls.CertificateVerificationError](err); badCertificate || errors.Is(err, ErrRedirect) {
		return s.redact(err)
	}
	return transient{error: s.redact(err)}
}

// openFile stands apart from the HTTP client, so that no redirect can lead to a local file.
func openFile(_ context.Context, s *Server, req *Request) (io.ReadCloser, int64, error) {
	f, info, err := regular.Open(filepath.Join(s.dir, filepath.Join(req.Path...)))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, 0, errAbsent
	} else if err != nil {
		return nil, 0, s.redact(err)
	}
	return f, info.Size(), nil
}

// openURL returns a size of -1 if the server names none.
func (t *Transport) openURL(ctx context.Context, s *Server, req *Request) (body io.ReadCloser, size int64, err error) {
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url(req.Path), nil)
	if err != nil {
		return nil, 0, s.redact(err)
	}
	get.Header = s.header.Clone()
	limited := req.MaxSizeHeader != "" && t.limits.MaxSize > 0
	if limited {
		get.Header.Set(req.MaxSizeHeader, strconv.FormatInt(t.limits.MaxSize, 10))
	}
	resp, err := t.http.Do(get)
	if err != nil {
		return nil, 0, s.fault(ctx, err)
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		if limited && resp.StatusCode == http.StatusNotAcceptable {
			return nil, 0, t.tooLarge()
		}
		return nil, 0, statusError(resp)
	}
	if n, err := strconv.ParseInt(resp.Header.Get(req.SizeHeader), 10, 64); err == nil && n > 0 {
		return resp.Body, n, nil
	}
	return resp.Body, resp.ContentLength, nil
}

func (t *Transport) checkSize(n int64) error {
	if t.limits.MaxSize > 0 && n > t.limits.MaxSize {
		return t.tooLarge()
	}
	return nil
}

func (t *Transport) tooLarge() error {
	return fmt.Errorf("%w of %d bytes", ErrTooLarge, t.limits.MaxSize)
}

// statusError shows none of the server's own words, which may echo a credential.
func statusError(resp *http.Response) error {
	code := resp.StatusCode
	err := fmt.Errorf("status %d %s", code, http.StatusText(code))
	switch {
	case code == http.StatusNotFound, code == http.StatusGone:
		return errAbsent
	case code == http.StatusRequestTimeout, code == http.StatusTooManyRequests, code >= 500 && code != http.StatusNotImplemented:
		if pause := retryAfter(resp.Header.Get("Retry-After")); pause <= maxPause {
			return transient{err, pause}
		}
	case code >= 400: // a bucket that may not be listed answers 403 for what it lacks
		return refusal{err}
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
