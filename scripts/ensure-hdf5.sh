#!/bin/sh
# Makes sure that a C program can be built against libhdf5, installing it if need be.
# With --check it installs nothing. Exit status 0 means that libhdf5 is usable.
set -eu

say() { echo "ensure-hdf5: $*" >&2; }
have() { command -v "$1" >/dev/null 2>&1; }

# Looks where the hdf package's cgo flags do, and in CGO_CFLAGS and CGO_LDFLAGS.
usable() {
	# shellcheck disable=SC2086 # The flags are lists of words.
	printf '#include <hdf5.h>\n#include <hdf5_hl.h>\nint main(void) { return H5open(); }\n' |
		$cc ${CGO_CPPFLAGS:-} ${CGO_CFLAGS:-} $includes -x c - -o /dev/null ${CGO_LDFLAGS:-} $libraries -lhdf5_hl -lhdf5 2>/dev/null
}

cc=${CC:-cc}
if [ -z "${CC:-}" ] && ! have cc && have gcc; then cc=gcc; fi
if ! have "${cc%% *}"; then
	say "no C compiler ($cc): install gcc or clang, or name one in CC"
	exit 1
fi
includes="-I/usr/local/include -I/usr/include/hdf5/serial -I/opt/homebrew/include"
libraries="-L/usr/local/lib -L/usr/lib/x86_64-linux-gnu/hdf5/serial -L/usr/lib/aarch64-linux-gnu/hdf5/serial -L/opt/homebrew/lib"
if usable; then exit 0; fi

sudo="sudo "
if [ "$(id -u)" = 0 ]; then sudo=""; fi
if have apt-get; then
	install="${sudo}apt-get update && ${sudo}apt-get install -y --no-install-recommends libhdf5-dev"
elif have dnf; then
	install="${sudo}dnf install -y hdf5-devel"
elif have pacman; then
	install="${sudo}pacman -S --needed --noconfirm hdf5"
elif have zypper; then
	install="${sudo}zypper --non-interactive install hdf5-devel"
elif have brew; then
	sudo="" install="brew install hdf5"
else
	install=""
fi

give_up() {
	say "$1"
	if [ -n "$install" ]; then printf 'Install it with:\n    %s\n' "$install" >&2; fi
	# shellcheck disable=SC2016 # The user's shell expands it.
	printf 'With conda, which needs no root:\n    %s\n' >&2 \
		'conda install -c conda-forge hdf5 && export CGO_CFLAGS="-O2 -I$CONDA_PREFIX/include" CGO_LDFLAGS="-L$CONDA_PREFIX/lib -Wl,-rpath,$CONDA_PREFIX/lib"'
	exit 1
}

if [ "${1:-}" = --check ]; then give_up "libhdf5 or its headers are missing"; fi
if [ -z "$install" ]; then give_up "libhdf5 or its headers are missing, and there is no apt-get, dnf, pacman, zypper or brew"; fi
if [ -n "$sudo" ]; then
	have sudo || give_up "libhdf5 or its headers are missing, and installing them needs root"
	# Without a terminal, nobody can answer sudo's prompt.
	[ -t 0 ] || sudo -n true 2>/dev/null || give_up "libhdf5 or its headers are missing, and sudo needs a password"
fi

say "libhdf5 or its headers are missing; about to run: $install"
DEBIAN_FRONTEND=noninteractive /bin/sh -c "$install" >&2 || give_up "the installation failed"
if ! usable; then
	say "libhdf5 is installed, but $cc does not find it: name its folders in CGO_CFLAGS (-I) and CGO_LDFLAGS (-L)"
	exit 1
fi
