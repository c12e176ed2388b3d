package debuginfod

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/internal/download"
)

func TestLimitOfRedirects(t *testing.T) {
	for redirects, refused := range map[int64]bool{9: false, 10: true} {
		var requests atomic.Int64
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) <= redirects {
				http.Redirect(w, r, "/again", http.StatusFound)
			} else {
				http.NotFound(w, r)
			}
		})
		if _, err := newClient(t, Config{}, s.URL).DebugInfo(t.Context(), []byte{1}); errors.Is(err, download.ErrRedirect) != refused {
			t.Errorf("%d redirects: got %v", redirects, err)
		}
	}
}
