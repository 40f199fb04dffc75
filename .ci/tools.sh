# Installs what the scripts here need. Source it, with `work` set to a temporary folder.

need_debian() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  local as_root
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq
  $as_root apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# For what Debian has too old a version of. It needs micromamba, and installs into $work/conda.
need_conda() {
  micromamba create --quiet --yes --prefix "$work/conda" --channel conda-forge "$@" >/dev/null
}

need_emscripten() {
  command -v em++ >/dev/null && return
  need_conda emscripten=4.0.9
  # Last, so that its own Python and Node hide no others.
  PATH="$PATH:$work/conda/bin"
}
