package pipe

import "testing"

// CacheEveryPass has even quick passes cached until the test ends.
func CacheEveryPass(t *testing.T) {
	usual := slowPass
	slowPass = 0
	t.Cleanup(func() { slowPass = usual })
}
