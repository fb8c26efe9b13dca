package userpath

import "testing"

func TestResolve(t *testing.T) {
	t.Setenv("HOME", "/home/a")
	for path, want := range map[string]string{
		"x": "dir/x", "../x": "x", "/x": "/x", "~": "/home/a", "~/x": "/home/a/x", "~x": "dir/~x", "./~/x": "dir/~/x",
	} {
		if got := Resolve("dir", path); got != want {
			t.Errorf("%s leads to %s, want %s", path, got, want)
		}
	}
}
