package cpu

import (
	"cmp"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gopipe/gopipe/cpu/internal/arena"
	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/cpu/internal/team"
	"github.com/gopipe/gopipe/device"
)

// spinTime bridges the gap between two kernels of a step, and is too short to matter in a wait for peers.
const spinTime = 200 * time.Microsecond

type processor struct {
	set     *simd.Set
	form    factorForm
	threads int
	team    *team.Team
	// mostThreads counts those that the device may borrow too.
	mostThreads int
	loan        loan

	mu         sync.Mutex
	memory     *arena.Arena
	used, peak int64
	// spare is the part of used that pools have never needed, and that so takes no memory.
	spare int64
}

// Open returns a device whose kernels keep up to options.Threads threads busy, the caller's among them.
func Open(options device.Options) (device.Device, error) {
	if options.Threads < 1 {
		return nil, fmt.Errorf("cpu: a device cannot have %d threads: ask for 1 or more", options.Threads)
	}
	set, err := chosenSet()
	if err != nil {
		return nil, err
	}
	log := cmp.Or(options.Log, slog.Default())
	set = soundSet(set, simd.Supported(), log)
	spin := spinFor(options, min(runtime.GOMAXPROCS(0), runtime.NumCPU()), hostCores())
	p := newProcessor(set, options.Threads, spin)
	if spin > 0 && options.ProcessRanks > 1 {
		p.shareWith(&coresOfProcess, options.ProcessRanks)
	}
	if options.BFloat16Products {
		if p.form, err = bfloat16Form(set); err != nil {
			log.Warn(err.Error())
		}
	}
	return p, nil
}

// spinFor returns 0 where polling would take the core from a thread that has work.
func spinFor(options device.Options, processCores, hostCores int) time.Duration {
	if max(options.ProcessRanks, 1)*options.Threads > processCores || options.LocalRanks*options.Threads > hostCores {
		return 0
	}
	return spinTime
}

// hostCores also counts those to which a launcher has bound other ranks.
func hostCores() int {
	cores, _ := filepath.Glob("/sys/devices/system/cpu/cpu[0-9]*")
	return max(len(cores), runtime.NumCPU())
}

func newProcessor(set *simd.Set, threads int, spin time.Duration) *processor {
	return &processor{set: set, threads: threads, mostThreads: threads, team: team.New(threads, spin), memory: new(arena.Arena)}
}

// Kernels leaves a set's bfloat16 instructions to the form, as nothing else uses them.
func (p *processor) Kernels() string { return runtime.GOARCH + " " + p.set.Base + p.form.describe() }

func (p *processor) Name() string {
	if p.threads == 1 {
		return fmt.Sprintf("cpu (%s, 1 thread%s)", p.set.Name, p.form.describe())
	}
	return fmt.Sprintf("cpu (%s, %d threads%s)", p.set.Name, p.threads, p.form.describe())
}

func (p *processor) Alloc(dtype device.DType, n int) (device.Buffer, error) {
	if n < 0 || dtype.Size() == 0 {
		return device.Buffer{}, fmt.Errorf("cpu: cannot allocate %d elements of type %v", n, dtype)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// The system may grant more than it has, and kill the process later.
	if limit := arena.Limit(); int64(n) > (limit-p.used+p.spare)/int64(dtype.Size()) {
		return device.Buffer{}, p.outOfMemory(dtype, n, hostHas(limit))
	}
	block, err := p.memory.Alloc(n * dtype.Size())
	if err != nil {
		return device.Buffer{}, p.outOfMemory(dtype, n, err.Error())
	}
	p.used += int64(len(block))
	p.peak = max(p.peak, p.used)
	return device.HostBuffer(dtype, block), nil
}

// AddSpare lets a pool say how its unneeded room has changed. It refuses to give up room that the host does not have.
func (p *processor) AddSpare(bytes int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if limit := arena.Limit(); int64(-bytes) > limit-p.used+p.spare {
		return p.outOfMemory(device.Uint8, -bytes, hostHas(limit))
	}
	p.spare += int64(bytes)
	return nil
}

func hostHas(bytes int64) string { return fmt.Sprintf("this host has %d MB", bytes>>20) }

func (p *processor) outOfMemory(dtype device.DType, n int, cause string) error {
	return fmt.Errorf("cpu: %w: %d elements of %v do not fit beside %d MB (%s): use smaller batches or a smaller model",
		device.ErrOutOfMemory, n, dtype, (p.used-p.spare)>>20, cause)
}

// firstScratch returns room for n floats in the device's own pages, or none, which grows on demand.
func (p *processor) firstScratch(n int) scratch {
	p.mu.Lock()
	defer p.mu.Unlock()
	block, _ := p.memory.Alloc(n * device.Float32.Size())
	return floats(device.HostBuffer(device.Float32, block))
}

func (p *processor) Free(b device.Buffer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used -= int64(b.Size())
	p.memory.Free(device.Values[byte](b))
}

func (p *processor) PeakMemory() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.peak
}

func (p *processor) Supports(k device.Kernel) bool { return p.lookup(k) != nil }

// lookup withholds the kernels that skip zeros from a matrix unit, which multiplies them sooner.
func (p *processor) lookup(k device.Kernel) any {
	if p.form == tiled && (k.Name == feedForwardName || k.Name == feedForwardGradName) {
		return nil
	}
	return registry.Lookup(k)
}

func (p *processor) NewStream() (device.Stream, error) { return newStream(p), nil }

func (p *processor) NewEvent() (device.Event, error) { return &event{}, nil }

func (p *processor) Close() error {
	p.stopSharing()
	p.team.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.memory.Close()
	return nil
}
