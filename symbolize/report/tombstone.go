package report

import (
	"regexp"
	"strings"

	"github.com/symkit/symkit/internal/addrbits"
)

// A tombstone is Android's, also in logcat and in ANR traces. Its addresses have
// been moved back already.
//
//	#01 pc 0000000000001234  /data/app/base.apk!libx.so (offset 0x4000) (run(int)+20) (BuildId: 8d3f0c)
type tombstone struct{}

var (
	tombstoneHead = regexp.MustCompile(`#\d+\s+pc\s+(?:0x)?([[:xdigit:]]{1,16})\b`)
	javaMethod    = regexp.MustCompile(`^[\w$]+(\.[\w$<>-]+)+(\+\d+)?$`)
	tombstoneTail = regexp.MustCompile(`^(?:\s+sp\s+\S+)?\s+(\S.*?)(?: \(deleted\))?(?:\s+\(offset (?:0x)?([[:xdigit:]]{1,16})\))?(?:\s+\((.*?)\))??(?:\s+\(BuildId: ([[:xdigit:]]+)\))?$`)
)

func (tombstone) scan(r *rewriter, l line) bool {
	if !strings.Contains(l.text, "pc") || !strings.Contains(l.text, "#") {
		return false
	}
	head := tombstoneHead.FindStringSubmatchIndex(l.text)
	if head == nil {
		return false
	}
	end := trimmedLen(l.text)
	rest := l.text[head[1]:end]
	tail := tombstoneTail.FindStringSubmatch(rest)
	if tail == nil || strings.Contains(rest, arrow) || isManaged(tail[1], tail[3]) {
		r.pass()
		return true
	}
	path, offset, symbol, id := tail[1], tail[2], tail[3], tail[4]
	frame := Frame{Module: moduleAt(path, id), Addr: addrbits.TagOf("arm64").Strip(hexValue(l.text[head[2]:head[3]]))}
	frame.Module.Format = "ELF"
	if strings.Contains(path, "!") || strings.HasSuffix(path, ".apk") {
		frame.Module.ArchiveOffset = hexValue(offset)
	}
	r.annotate(l, head[1], end, symbol != "" && symbol != "???", frame)
	return true
}

// isManaged reports whether a path stands for Java's code, or for no file at all.
func isManaged(path, symbol string) bool {
	if strings.HasSuffix(path, ".apk") && javaMethod.MatchString(symbol) {
		return true
	}
	for _, suffix := range []string{".vdex", ".dex", ".jar", ".odex", ".oat", ".art"} {
		if strings.HasSuffix(path, suffix) {
			return true
		}
	}
	return strings.HasPrefix(path, "<") || strings.HasPrefix(path, "[anon:") || strings.HasPrefix(path, "/memfd:") || path == "???"
}
