package cuda

import (
	"fmt"
	"slices"

	"github.com/gopipe/gopipe/cuda/internal/nvidia"
	"github.com/gopipe/gopipe/device"
)

const oldestMajor = 8

func init() {
	device.Register(device.Driver{Name: "cuda", Count: count, Open: Open, Doctor: doctor})
}

func count() (int, error) {
	gpus, err := usableGPUs()
	return len(gpus), err
}

// usableGPUs lists the visible GPUs, provided that one rank could train on one of them.
func usableGPUs() ([]nvidia.GPU, error) {
	if _, err := nvidia.LoadDriver(); err != nil {
		return nil, err
	}
	gpus, err := nvidia.GPUs()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(gpus, func(gpu nvidia.GPU) bool { return checkCapability(gpu) == nil }) {
		return nil, checkCapability(gpus[0])
	}
	if _, err := nvidia.LoadBLAS(); err != nil {
		return nil, err
	}
	return gpus, nil
}

func checkCapability(gpu nvidia.GPU) error {
	if gpu.Major < oldestMajor {
		return fmt.Errorf("GPU %d (%s) has compute capability %d.%d, but gopipe needs %d.0: choose another with CUDA_VISIBLE_DEVICES, or use --device cpu",
			gpu.Ordinal, gpu.Name, gpu.Major, gpu.Minor, oldestMajor)
	}
	return nil
}

// Open returns the GPU of a rank; the zero Options give the first visible one. Its streams are of type
// *Stream, and it is a collective.GroupMaker.
func Open(options device.Options) (device.Device, error) {
	gpus, err := usableGPUs()
	if err != nil {
		return nil, err
	}
	ordinal, err := chooseGPU(options, len(gpus))
	if err != nil {
		return nil, err
	}
	if err := checkCapability(gpus[ordinal]); err != nil {
		return nil, err
	}
	return openGPU(gpus[ordinal], options.TF32)
}

func chooseGPU(options device.Options, visible int) (int, error) {
	ranks, own := max(options.LocalRanks, options.LocalRank+1), max(options.ProcessRanks, 1)
	switch {
	case options.LocalRank < 0:
		return 0, fmt.Errorf("the local rank is %d: it counts from 0", options.LocalRank)
	case ranks <= visible:
		return options.LocalRank, nil
	case own == visible:
		// The launcher may have shown each process only its own GPUs. If not, NewGroup finds two ranks on one.
		return options.LocalRank % own, nil
	case visible == 1:
		return 0, fmt.Errorf("%d ranks on this host, but only 1 GPU is visible: start fewer ranks, or check CUDA_VISIBLE_DEVICES", ranks)
	default:
		return 0, fmt.Errorf("%d ranks on this host, but only %d GPUs are visible: start fewer ranks, or check CUDA_VISIBLE_DEVICES", ranks, visible)
	}
}
