# shellcheck shell=bash
# Sourced by .ci/run: the linters, the Python peers that tests compare with, a C cross-compiler and libhdf5 2.

lint_version=2.12.2
lint_dir="$CI_CACHE/golangci-lint-$lint_version"
[ -x "$lint_dir/bin/golangci-lint" ] || micromamba create -y -q -p "$lint_dir" -c conda-forge "golangci-lint=$lint_version"
PATH="$lint_dir/bin:$PATH"

peers="$CI_CACHE/peers"
if [ ! -e "$peers/.complete" ]; then
	micromamba create -y -q --no-pyc -p "$peers" -c conda-forge \
		python=3.12 pytorch-cpu h5py hdf5plugin pyarrow datasets safetensors tensorboard sacrebleu pyyaml ruff mypy
	touch "$peers/.complete"
fi
export GOPIPE_PYTHON="$peers/bin/python"

[ -x "$CI_CACHE/zig/bin/zig" ] || micromamba create -y -q -p "$CI_CACHE/zig" -c conda-forge zig
[ -e "$CI_CACHE/hdf5-2/include/hdf5.h" ] || micromamba create -y -q -p "$CI_CACHE/hdf5-2" -c conda-forge 'hdf5>=2,<3'

check_python() {
	"$peers/bin/ruff" check .
	git ls-files -z '*.py' | xargs -0 "$peers/bin/mypy" --cache-dir "$CI_CACHE/mypy"
}

# test_with_hdf5 PREFIX PACKAGE... tests against the libhdf5 that is installed there, and checks that it was that one.
test_with_hdf5() (
	export CGO_CFLAGS="-O2 -I$1/include" CGO_LDFLAGS="-L$1/lib -Wl,-rpath,$1/lib"
	go run ./cmd/gopipe doctor | grep 'libhdf5 2\.'
	GOPIPE_TEST_ALL=1 go test "${@:2}"
)
