# shellcheck shell=bash
# Sourced by .ci/run: the launchers for the tests that start real processes.
# They run in network namespaces, which only root can make.

if ! command -v mpirun.openmpi >/dev/null || ! command -v ip >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends openmpi-bin iproute2
fi
for mpi in openmpi mpich; do
  [ -x "$CI_CACHE/$mpi/bin/mpirun" ] || micromamba create -y -q -p "$CI_CACHE/$mpi" -c conda-forge "$mpi"
done

GOPIPE_MPIRUNS="$(command -v mpirun.openmpi):$CI_CACHE/openmpi/bin/mpirun:$CI_CACHE/mpich/bin/mpirun"
export GOPIPE_MPIRUNS GOPIPE_NETNS=1
