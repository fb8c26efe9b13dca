#!/usr/bin/env bash
# Compiles both programs and every public package for linux/arm64 and darwin/arm64. ZIG names zig, which compiles the C for both, and HDF5_INCLUDE libhdf5's headers.
set -euo pipefail
cd "$(dirname "$0")/.."

for target in linux:aarch64-linux-gnu darwin:aarch64-macos; do
	echo "-- ${target%:*}/arm64"
	# This compiles without linking, which would need libhdf5 built for the target. For speed Go does not optimise,
	# and zig builds no runtime for its sanitizer.
	GOOS=${target%:*} GOARCH=arm64 CGO_ENABLED=1 CC="${ZIG:-zig} cc -O1 -fno-sanitize=undefined -target ${target#*:}" CGO_CFLAGS="-w -I$HDF5_INCLUDE" \
		go list -export -gcflags='all=-N -l -dwarf=false' ./cmd/... ./pipe/gostreams >/dev/null
done
