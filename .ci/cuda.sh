# Sourced by .ci/run: the CUDA releases that the tests of cuda/ check against. None needs a GPU.
# shellcheck shell=bash

# cuda_environment VERSION PACKAGE... installs once, and prints the folder.
cuda_environment() {
	local version=$1 folder="$CI_CACHE/cuda-$1"
	shift
	if [ ! -e "$folder/complete" ]; then
		rm -rf "$folder"
		micromamba create -y -q -p "$folder" -c conda-forge "cuda-version=$version" "$@" >&2 || return
		touch "$folder/complete"
	fi
	echo "$folder"
}

cuda_packages=(cuda-driver-dev cuda-cudart-dev cuda-crt-dev_linux-64 cuda-nvcc-tools libcublas-dev nccl)

# The embedded PTX is compared byte for byte, so the compiler that makes it is pinned.
GOPIPE_CUDA_12=$(cuda_environment 12.9 cuda-nvrtc-dev=12.9.86 "${cuda_packages[@]}")
GOPIPE_CUDA_13=$(cuda_environment 13.0 cuda-nvrtc-dev "${cuda_packages[@]}")
# Its assembler shows that the oldest supported driver can read the PTX.
GOPIPE_CUDA_OLDEST=$(cuda_environment 12.0 cuda-nvcc-tools)
export GOPIPE_CUDA_12 GOPIPE_CUDA_13 GOPIPE_CUDA_OLDEST
