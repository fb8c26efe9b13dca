package suggest

import "testing"

func TestFix(t *testing.T) {
	known := []string{"source", "order", "map"}
	for name, want := range map[string]string{
		"sorce":  `did you mean "source"?`,
		"mpa":    `did you mean "map"?`,
		"ORDER":  `did you mean "order"?`,
		"banana": "use one of: map, order, source",
	} {
		if got := Fix(name, known); got != want {
			t.Errorf("Fix(%q) = %s, want %s", name, got, want)
		}
	}
}
