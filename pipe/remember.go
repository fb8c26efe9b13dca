package pipe

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/gopipe/gopipe/pipe/internal/cache"
)

// slowPass is the time from which a pass's result is worth a file.
var slowPass = time.Second

// Remember returns what compute, a pass over one field, returns. If the pass is slow, its result is
// cached for as long as the source and the stages so far stay the same. what names the pass with all
// its settings, and T must suit encoding/gob.
func Remember[T any](v *View, field, what string, compute func() (T, error)) (T, error) {
	b, err := v.binding(field)
	if err != nil {
		return *new(T), err
	}
	if v.table == nil {
		return compute()
	}
	return remember(v.table, b.node, what, compute)
}

func remember[T any](t *table, n *node, what string, compute func() (T, error)) (T, error) {
	source, identified := t.source.(Identified)
	if t.options.CacheDir == "" || !identified || n.opaque || source.Identity() == "" {
		return compute()
	}
	key := fmt.Sprintf("v1 %q %q %q %s %x", source.Identity(), n.recipe, what, t.options.Invalid, t.hash())
	if value, ok := cache.Load[T](t.options.CacheDir, key); ok {
		return value, nil
	}
	began := time.Now()
	value, err := compute()
	if err == nil && time.Since(began) >= slowPass {
		if err := cache.Store(t.options.CacheDir, key, value); err != nil {
			t.options.logf(slog.LevelWarn, "cannot cache a slow pass, so the next run repeats it: %v", err)
		}
	}
	return value, err
}
