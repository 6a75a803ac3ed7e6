# shellcheck shell=bash
# Sourced by the other scripts: puts SPIRV-Tools, glslang, lavapipe, LLVM and the C API's build tools within reach,
# installing them if need be. The places are those that testing/src/tools.rs searches.

prefix=${TEPUI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tepui/tools}
PATH=$prefix/bin:$PATH

# Whether this program of LLVM's is there in version 19 or later.
has_llvm() {
    local version
    for version in {19..39}; do
        command -v "$1-$version" >/dev/null && return
    done
    [[ $("$1" --version 2>/dev/null) =~ version\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 19))
}

missing_tools() {
    local program
    for program in spirv-as spirv-dis spirv-val glslangValidator; do
        command -v "$program" >/dev/null || echo "$program"
    done
    for program in llc clang; do
        has_llvm "$program" || echo "$program"
    done
    local root
    for root in "$prefix" /usr/local /usr; do
        compgen -G "$root/share/vulkan/icd.d/lvp_icd*.json" >/dev/null && return
    done
    echo lavapipe
}

install_tools() {
    if command -v micromamba >/dev/null; then
        echo "Installing SPIRV-Tools, glslang, lavapipe and LLVM into $prefix" >&2
        local verb=create
        [[ -d $prefix/conda-meta ]] && verb=install
        micromamba "$verb" --yes --quiet --prefix "$prefix" --channel conda-forge \
            spirv-tools spirv-headers glslang shaderc mesa-lavapipe libvulkan-loader libvulkan-headers \
            llvm-tools-19 clang-19
    elif command -v apt-get >/dev/null; then
        echo "Installing SPIRV-Tools, glslang, lavapipe and LLVM with apt" >&2
        local apt=(apt-get)
        ((EUID == 0)) || apt=(sudo apt-get)
        "${apt[@]}" update
        "${apt[@]}" install --yes --no-install-recommends spirv-tools glslang-tools mesa-vulkan-drivers libvulkan1
        # Apart, since an older distribution lacks these.
        "${apt[@]}" install --yes --no-install-recommends llvm-19 clang-19
    fi
}

# Old tools serve, but they leave some tests out, so newer ones are taken where they can be had.
can_be_newer() {
    command -v micromamba >/dev/null && [[ $(spirv-val --version) =~ [0-9]+ ]] && ((BASH_REMATCH[0] < 2026))
}

if [[ -n $(missing_tools) ]] || can_be_newer; then
    install_tools || true
    missing=$(missing_tools)
    if [[ -n $missing ]]; then
        echo "Missing: ${missing//$'\n'/, }. Install SPIRV-Tools, glslang, Mesa's lavapipe and LLVM 19 or later," \
            "or set TEPUI_TOOLS to a prefix that holds them." >&2
        exit 1
    fi
fi

# For the C API's tests. Each program has a package of its own name, on conda-forge and in Debian.
need_program() {
    command -v "$1" >/dev/null && return
    echo "Installing $1" >&2
    # Valgrind needs the debug symbols of the system's C library, which only the system's package brings.
    if command -v micromamba >/dev/null && ! { [[ $1 == valgrind ]] && command -v apt-get >/dev/null; }; then
        local verb=create
        [[ -d $prefix/conda-meta ]] && verb=install
        micromamba "$verb" --yes --quiet --prefix "$prefix" --channel conda-forge "$1" || true
    elif command -v apt-get >/dev/null; then
        local apt=(apt-get)
        ((EUID == 0)) || apt=(sudo apt-get)
        { "${apt[@]}" update && "${apt[@]}" install --yes --no-install-recommends "$1"; } || true
    fi
    if ! command -v "$1" >/dev/null; then
        echo "Missing: $1. Install it, or set TEPUI_TOOLS to a prefix that holds it." >&2
        exit 1
    fi
}

for program in cmake make pkg-config valgrind; do
    need_program "$program"
done
