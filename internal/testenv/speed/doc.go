// Package speed holds the benchmarks of `make bench`, and nothing else. Each
// measures relapse against a baseline in the same run, and fails past its limit.
package speed
