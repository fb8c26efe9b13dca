package standin

import (
	"runtime/debug"
	"slices"
)

// RaceDetector reports whether this binary was built with -race.
func RaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
