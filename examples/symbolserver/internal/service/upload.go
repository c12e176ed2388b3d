package service

import (
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/objfile"
)

const (
	uploadTime = 15 * time.Minute

	// The budget of a file grows with its size, and at about largeUpload passes this.
	maxBudget, largeUpload = 4 << 30, 28 << 20
)

var errNoID = refusal{http.StatusUnprocessableEntity, "the file has no ID to be found by: link it with --build-id"}

type uploadReply struct {
	Modules  []module `json:"modules"` // one for each slice of a universal file
	Warnings []string `json:"warnings,omitempty"`
}

// upload replies only once the file's indexes are in the bucket. The file itself is not kept.
func (s *service) upload(w http.ResponseWriter, r *http.Request) error {
	switch {
	case s.bucket == nil:
		return refusal{http.StatusForbidden, "this server takes no uploads"}
	case s.token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1:
		w.Header().Set("WWW-Authenticate", "Bearer")
		return refusal{http.StatusUnauthorized, "an upload needs the token"}
	case r.ContentLength > s.maxUpload:
		return badBody(&http.MaxBytesError{Limit: s.maxUpload})
	case !s.uploading.take():
		return errBusy
	}
	defer s.uploading.release()

	deadline := time.Now().Add(uploadTime)
	connection := http.NewResponseController(w)
	connection.SetReadDeadline(deadline)
	connection.SetWriteDeadline(deadline.Add(time.Minute))
	ctx, cancel := context.WithDeadline(r.Context(), deadline)
	defer cancel()

	file, err := os.CreateTemp("", "upload")
	if err != nil {
		return err
	}
	// Without a name, it does not outlive a server that is killed. Windows refuses that.
	if os.Remove(file.Name()) != nil {
		defer os.Remove(file.Name())
	}
	defer file.Close()
	size, err := io.Copy(file, http.MaxBytesReader(w, r.Body, s.maxUpload))
	if _, ours := errors.AsType[*fs.PathError](err); ours {
		return err
	} else if err != nil {
		return badBody(err)
	}
	reply, err := s.index(ctx, file, size)
	if err == nil {
		writeJSON(w, http.StatusOK, reply)
	}
	return err
}

func (s *service) index(ctx context.Context, file io.ReaderAt, size int64) (reply uploadReply, _ error) {
	options := []objfile.Option{objfile.Formats(breakpad.Format), objfile.NoSearch()}
	if size > largeUpload {
		options = append(options, objfile.Budget(maxBudget))
	}
	if lacksID(file, size, options) {
		return reply, errNoID
	}
	ids, err := s.store.Add(ctx, file, size, options...)
	if errors.Is(err, objfile.ErrFormat) {
		return reply, refusal{http.StatusUnprocessableEntity, err.Error() + "; send the file itself as the body, and not a form or an archive"}
	}
	if errors.Is(err, fs.ErrInvalid) || err != nil && symbolize.IsPermanent(err) {
		return reply, refusal{http.StatusUnprocessableEntity, err.Error()}
	}
	for _, id := range ids {
		reply.Modules = append(reply.Modules, moduleOf(id))
		reply.Warnings = append(reply.Warnings, warnings(ctx, file, size, id, options)...)
	}
	return reply, err
}
