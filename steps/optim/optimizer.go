package optim

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/suggest"
)

// Optimizer says how a gradient changes the parameters.
type Optimizer struct {
	// Name is "adamw", which is also the default.
	Name string `yaml:"name"`
	// LR is the learning rate at the schedule's peak.
	LR float64 `yaml:"lr"`
	// Betas are the decay rates of the two moments; none means 0.9 and 0.999.
	Betas []float64 `yaml:"betas"`
	// Epsilon is added to the denominator; 0 means 1e-8.
	Epsilon float64 `yaml:"epsilon"`
	// WeightDecay applies to every parameter, apart from the gradient, as in PyTorch's AdamW.
	WeightDecay float64 `yaml:"weight_decay"`
	// ClipNorm scales the whole gradient down to this L2 norm; 0 means never.
	ClipNorm float64 `yaml:"clip_norm"`
}

// Validate reports a setting that cannot work. The message begins with its key.
func (o Optimizer) Validate() error {
	if o.Name != "" && o.Name != "adamw" {
		return fmt.Errorf("name %q is no optimizer: %s", o.Name, suggest.Fix(o.Name, []string{"adamw"}))
	}
	if !(o.LR > 0) || math.IsInf(o.LR, 0) {
		return errors.New("lr is missing or not a positive number: give a learning rate, such as 1e-3")
	}
	if b := o.Betas; b != nil && (len(b) != 2 || !(min(b[0], b[1]) >= 0 && float32(max(b[0], b[1])) < 1)) {
		return fmt.Errorf("betas is %v: give two numbers from 0 to below 1, such as [0.9, 0.98]", b)
	}
	for _, setting := range []struct {
		key   string
		value float64
	}{{"epsilon", o.Epsilon}, {"weight_decay", o.WeightDecay}, {"clip_norm", o.ClipNorm}} {
		if !(setting.value >= 0) || math.IsInf(setting.value, 0) {
			return fmt.Errorf("%s is %v: give a positive number, or leave it out", setting.key, setting.value)
		}
	}
	return nil
}

// Moments names the arrays that the optimizer keeps for each parameter, as PyTorch does.
func (Optimizer) Moments() []string { return []string{"exp_avg", "exp_avg_sq"} }

// Update is one step on a run of parameters.
type Update struct {
	Params, Grads device.Buffer
	// Rounded is the 16-bit copy of Params, or none.
	Rounded device.Buffer
	// Moments has a buffer for each of Optimizer.Moments.
	Moments []device.Buffer
	// Steps counts the updates of these parameters, and Clip is kernel.Clip's state.
	Steps, Clip device.Buffer
	LR          float64
}

// Apply queues the update, which also clears Grads.
func (o Optimizer) Apply(stream device.Stream, u Update) {
	beta1, beta2 := 0.9, 0.999
	if o.Betas != nil {
		beta1, beta2 = o.Betas[0], o.Betas[1]
	}
	device.Launch(stream, kernel.AdamW{
		Params: u.Params, Grads: u.Grads, M: u.Moments[0], V: u.Moments[1],
		Steps: u.Steps, State: u.Clip, Rounded: u.Rounded,
		LR: float32(u.LR), Beta1: float32(beta1), Beta2: float32(beta2),
		Epsilon: float32(cmp.Or(o.Epsilon, 1e-8)), WeightDecay: float32(o.WeightDecay),
	})
}
