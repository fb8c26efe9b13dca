package steps

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Progress describes the step that has just been taken. It is the same on all ranks.
type Progress struct {
	// Step counts over the whole training, and EpochStep within the epoch; all count from 1.
	Step      int `json:"step"`
	Epoch     int `json:"epoch"`
	EpochStep int `json:"epoch_step"`
	// EpochSteps is the epoch's number of steps, or 0 for a stream without an index.
	EpochSteps int `json:"epoch_steps"`
	// EndsEpoch is true for an epoch's last step, and EndsTraining for the last epoch's.
	EndsEpoch    bool `json:"ends_epoch"`
	EndsTraining bool `json:"ends_training"`
	// Clock is rank 0's time since this invocation began to train, and PreviousClock that of the step before.
	Clock         time.Duration `json:"-"`
	PreviousClock time.Duration `json:"-"`
}

// Trigger says after which steps something happens. It must depend on nothing but the Progress,
// so that all ranks decide alike.
type Trigger interface {
	Fires(Progress) bool
}

// Interval fires regularly, and at the end of training. It is written "200 steps", "1 epoch" or
// "30 minutes". One field is set.
type Interval struct {
	Steps, Epochs int
	Time          time.Duration
}

// Fires implements Trigger.
func (i Interval) Fires(p Progress) bool {
	return p.EndsTraining ||
		i.Steps > 0 && p.Step%i.Steps == 0 ||
		i.Epochs > 0 && p.EndsEpoch && p.Epoch%i.Epochs == 0 ||
		i.Time > 0 && p.Clock/i.Time > p.PreviousClock/i.Time
}

// UnmarshalText reads a whole number and its unit.
func (i *Interval) UnmarshalText(text []byte) error {
	spelled := strings.ToLower(strings.TrimSpace(string(text)))
	unit := strings.TrimLeft(spelled, "0123456789 ")
	n, err := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(spelled, unit)), 10, 32)
	if unit == spelled {
		n, err = 1, nil
	}
	times := map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour}
	switch unit = strings.TrimSuffix(unit, "s"); {
	case err != nil || n < 1:
	case unit == "step":
		*i = Interval{Steps: int(n)}
		return nil
	case unit == "epoch":
		*i = Interval{Epochs: int(n)}
		return nil
	case times[unit] > 0 && time.Duration(n)*times[unit]/times[unit] == time.Duration(n):
		*i = Interval{Time: time.Duration(n) * times[unit]}
		return nil
	}
	return fmt.Errorf(`%q is no interval: write a whole number with its unit, such as "200 steps", "1 epoch" or "30 minutes"`, text)
}

// String returns the interval in words.
func (i Interval) String() string {
	switch {
	case i.Epochs != 0:
		return plural(i.Epochs, "epoch")
	case i.Time != 0:
		return i.Time.String()
	default:
		return plural(i.Steps, "step")
	}
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
