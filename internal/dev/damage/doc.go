// Package damage has the tests that span all formats: a campaign of damaged
// files under caps on time and memory, and all concurrent uses at once.
package damage
