# shellcheck shell=bash
# Sourced by .ci/run: the linters, and the Python peers that tests compare with.

lint_version=v2.15.0
lint_dir="$CI_CACHE/golangci-lint-$lint_version"
[ -x "$lint_dir/golangci-lint" ] || GOBIN="$lint_dir" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$lint_version"
PATH="$lint_dir:$PATH"

peers="$CI_CACHE/peers"
if [ ! -e "$peers/.complete" ]; then
	micromamba create -y -q -p "$peers" -c conda-forge \
		python=3.12 pytorch-cpu h5py hdf5plugin pyarrow datasets safetensors ruff mypy
	touch "$peers/.complete"
fi
export GOPIPE_PYTHON="$peers/bin/python"

check_python() {
	"$peers/bin/ruff" check .
	git ls-files -z '*.py' | xargs -0 "$peers/bin/mypy" --cache-dir "$CI_CACHE/mypy"
}
