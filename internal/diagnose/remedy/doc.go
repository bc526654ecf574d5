// Package remedy cures what package hazards detects, for `relapse repair` and
// for scenarios alike. A plan only reads; applying it looks again before each change.
package remedy
