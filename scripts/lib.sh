# shellcheck shell=bash
# Installers that the other scripts share. Each does nothing when its result is already there.

envs=${XDG_CACHE_HOME:-$HOME/.cache}/repld-dev
oldest_python=3.9
newest_python=3.15
# For tools and benchmark peers, whose wheels lag behind the newest Python.
tools_python=3.13
oldest_node=26
test_libraries=(pandas matplotlib pillow tqdm fastapi uvicorn httpx nbformat 'dask[distributed]')

# programs PROGRAM:DEBIAN_PACKAGE...
programs() {
    local pair missing=()
    for pair; do
        command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
    done
    if ((${#missing[@]})); then
        apt_install "${missing[@]}"
    fi
}

apt_install() {
    if ! command -v apt-get >/dev/null; then
        echo "Install your system's equivalent of these Debian packages, then try again: $*" >&2
        return 1
    fi
    local root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || root=(sudo "${root[@]}")
    "${root[@]}" apt-get update -qq
    "${root[@]}" apt-get install -qq --no-install-recommends "$@"
}

# The user's uv, else a private one.
run_uv() {
    local uv=$envs/uv/bin/uv
    if command -v uv >/dev/null; then
        uv=uv
    elif [[ ! -x $uv ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
        python3 -m venv --clear "$envs/uv"
        "$envs/uv/bin/pip" install --quiet --disable-pip-version-check uv
    fi
    "$uv" "$@"
}

# venv NAME PYTHON_VERSION PACKAGE...: makes $envs/NAME, and makes it anew when the arguments change.
venv() {
    local dir=$envs/$1 python=$2 recipe=${*:2}
    shift 2
    if [[ -x $dir/bin/python && -f $dir/recipe && $(<"$dir/recipe") == "$recipe" ]]; then
        return
    fi
    echo "Making $dir (Python $recipe)" >&2
    # Given a bare version, uv downloads it from GitHub, which a machine behind a package mirror cannot reach.
    if command -v micromamba >/dev/null; then
        local prefix=$envs/python-$python
        if [[ ! -x $prefix/bin/python ]]; then
            micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "python=$python" >&2
        fi
        python=$prefix/bin/python
    fi
    run_uv venv --quiet --no-project --clear --python "$python" "$dir"
    if (($#)); then
        run_uv pip install --quiet --compile-bytecode --python "$dir/bin/python" "$@"
    fi
    echo "$recipe" >"$dir/recipe"
}

# unpack_sdist VENV NAME==VERSION: puts that package's source in VENV/sources/NAME.
unpack_sdist() {
    local name=${2%==*} download
    [[ -d $1/sources/$name ]] && return
    download=$(mktemp -d)
    "$1/bin/pip" download --quiet --disable-pip-version-check --no-deps --no-binary "$name" \
        --dest "$download" "$2" >&2
    mkdir -p "$download/source" "$1/sources"
    tar -xf "$download"/*.tar.gz -C "$download/source" --strip-components 1
    mv "$download/source" "$1/sources/$name"
    rm -r "$download"
}

# The agent clients that tests/agents drives, and the tests' own Python.
agent_clients() {
    local packages=(
        @anthropic-ai/claude-code@2.1.361 @openai/codex@0.182.0 @google/gemini-cli@0.72.0
        opencode-ai@1.19.6 @modelcontextprotocol/sdk@1.32.3
    )
    programs bwrap:bubblewrap git:git socat:socat tmux:tmux
    venv agents "$tools_python" pip pytest psutil jsonschema 'mcp-types>=2,<3'
    require_node
    if [[ ! -f $envs/clients/recipe || $(<"$envs/clients/recipe") != "${packages[*]}" ]]; then
        echo "Making $envs/clients (${packages[*]})" >&2
        npm install --loglevel error --prefix "$envs/clients" \
            --no-audit --no-fund --no-update-notifier "${packages[@]}"
        echo "${packages[*]}" >"$envs/clients/recipe"
    fi
}

# node_packages NAME PACKAGE...: installs them in $envs/NAME, and again when the arguments change.
node_packages() {
    local dir=$envs/$1
    shift
    if [[ ! -f $dir/node-recipe || $(<"$dir/node-recipe") != "$*" ]]; then
        require_node
        npm install --loglevel error --prefix "$dir" --ignore-scripts \
            --no-audit --no-fund --no-update-notifier "$@" >&2
        echo "$*" >"$dir/node-recipe"
    fi
}

require_node() {
    if ! node -e "process.exit(parseInt(process.versions.node) < $oldest_node ? 1 : 0)"; then
        echo "Install Node.js $oldest_node or newer, with npm, then try again." >&2
        return 1
    fi
}

# PyPI's torch for Linux brings gigabytes of CUDA with it.
torch_environment() {
    if [[ ! -x $envs/torch/bin/python ]]; then
        micromamba create --quiet --yes --prefix "$envs/torch" --channel conda-forge \
            "python=$tools_python" 'pytorch=*=cpu_generic*' numpy >&2
    fi
}

# For the cases in conformance/copies.
library_environments() {
    venv conformance-copies "$tools_python" numpy scipy pandas polars duckdb pyarrow scikit-learn \
        xgboost-cpu numba sqlalchemy httpx fastapi uvicorn
    torch_environment
}
