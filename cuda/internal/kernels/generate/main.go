// Command generate rewrites the PTX in the working directory from the CUDA sources there.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/gopipe/gopipe/cuda/internal/kernels"
)

func main() {
	if err := generate(os.Getenv("GOPIPE_CUDA_12")); err != nil {
		log.Fatal(err)
	}
}

func generate(toolkit string) error {
	if toolkit == "" {
		return errors.New("set GOPIPE_CUDA_12 to a CUDA 12.9 environment; .ci/cuda.sh creates one")
	}
	if err := os.Setenv("GOPIPE_LIBNVRTC", filepath.Join(toolkit, "lib/libnvrtc.so.12")); err != nil {
		return err
	}
	for _, dtype := range kernels.Types {
		ptx, err := kernels.Compile(dtype, ".", toolkit)
		if err != nil {
			return err
		}
		if err := os.WriteFile(dtype.String()+".ptx", []byte(ptx), 0o644); err != nil {
			return err
		}
	}
	return nil
}
