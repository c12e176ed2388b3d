//go:build race

package damage

// slowdown allows for what the race detector costs.
const slowdown = 10
