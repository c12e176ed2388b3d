// Package debuginfod fetches debug files, dwz supplements and executables by
// build ID, into a cache that it shares with elfutils and gdb.
//
// No server is built in, and no other package calls this one: nothing is
// fetched unless the caller makes a [Client] and gives it URLs.
//
// # Settings
//
// [ConfigFromEnv] reads these, and not /etc/debuginfod. A limit of 0 means none.
//
//	DEBUGINFOD_URLS          URLs: http, https or file, separated by spaces
//	DEBUGINFOD_CACHE_PATH    CacheDir
//	DEBUGINFOD_TIMEOUT       Timeout, in seconds
//	DEBUGINFOD_MAXTIME       MaxTime, in seconds
//	DEBUGINFOD_MAXSIZE       MaxSize
//	DEBUGINFOD_RETRY_LIMIT   Retries
//	DEBUGINFOD_HEADERS_FILE  Header, one "Name: value" a line
//	DEBUGINFOD_PROGRESS      Progress, to standard error
//
// As in elfutils, a number ends at its last digit, and a bad header or URL costs
// only itself. [Client.Problems] tells of each. Unlike elfutils, it caps size and
// time by default, and has no source files or single sections. A build ID may
// have 64 bytes.
//
// IMA signatures are not checked, so the servers from "ima:enforcing" up to
// "ima:ignore" are left out, unless [Config.AllowUnverified] is set.
//
// # Retries and credentials
//
// All servers are asked at once, and the first to send the file is heard out. If
// that fails, the others are asked anew. A retry comes after a pause that starts
// at up to 200 ms and doubles. Only a failed connection, a cut body and the
// statuses 408, 429 and 5xx but 501 are tried again, and not if Retry-After is
// over 10 seconds.
//
// Any other status from 400 up is a refusal, but for a 406 that means "too large".
// If every server refuses, the cache remembers a miss. It does not if one has
// failed, or was left out for its signatures.
//
// Neither a URL's password nor [Config.Header] follows a redirect to another
// scheme, host or port, though what the caller's own transport adds may. A
// redirect from https to http is refused, as is the tenth in a row. Errors and
// progress name a server by scheme and host alone.
//
// # The cache
//
// It is ~/.debuginfod_client_cache if that exists, and else debuginfod_client in
// $XDG_CACHE_HOME or ~/.cache. Its total size has no limit. A file appears whole or
// not at all, and is checked on each use.
//
//	ID/debuginfo, ID/executable  the file; if empty, a miss: delete it to ask again
//	cache_miss_s                 seconds for which a miss is remembered; 600
//	max_unused_age_s             seconds until an unused file is removed; 604800
//	cache_clean_interval_s       seconds between such removals; 86400
package debuginfod
