//go:build !race

package damage

const slowdown = 1
