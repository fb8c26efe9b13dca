# The first two targets install libhdf5 if it is missing, and say so first.

.PHONY: demo test build hdf5 gpu-check

demo: build
	test -f demo/pipeline.yaml || bin/gopipe init g2p demo
	bin/gopipe run demo/pipeline.yaml

test: hdf5
	go test ./...

build: hdf5
	go build -o bin/ ./cmd/...

hdf5:
	@scripts/ensure-hdf5.sh

gpu-check:
	benchmarks/gpu/check.sh
