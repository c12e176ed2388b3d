#!/bin/sh
# releases.sh [VERSION...]: checks every PC of a program built by each of those
# Go releases. It needs micromamba, which installs them from conda-forge into
# GO_RELEASES, and the tools of the integration tests.
set -eu
cd "$(dirname "$0")/.."
releases=${GO_RELEASES:-${XDG_CACHE_HOME:-$HOME/.cache}/symkit-go-releases}
[ $# -gt 0 ] || set -- 1.12 1.15 1.16 1.17 1.18 1.19 1.20 1.21 1.24

# An old release must neither hand over to a new one nor see its settings.
old() { GOENV=off GOFLAGS='' GOTOOLCHAIN=local "$go" "$@"; }

failed=
for version; do
	go=$releases/$version/bin/go
	[ -x "$go" ] || micromamba create -q -y -p "$releases/$version" -c conda-forge "go-nocgo=$version"
	old version
	tests=TestRelease
	if old tool dist list | grep -q wasip1; then
		tests="$tests|TestWebAssembly"
	fi
	go test -tags integration -count 1 -v -run "$tests" . -args -go "$go" || failed="$failed $version"
done
[ -z "$failed" ] || { echo "failed:$failed" >&2 && exit 1; }
