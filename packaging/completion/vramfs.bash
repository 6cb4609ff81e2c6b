# Completion of vramfs and vramctl for bash. It needs nothing from the bash-completion package.
# shellcheck source=packaging/completion/candidates.sh
source "$(dirname "${BASH_SOURCE[0]}")/candidates.sh"

_vramfs() {
  local words=() i word kind kept
  # Bash has made a word of each "=".
  for ((i = 1; i <= COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    if ((i > 1)) && [[ $word == = || (${COMP_WORDS[i - 1]} == = && $word) ]]; then
      words[-1]+=$word
    else
      words+=("$word")
    fi
  done
  COMPREPLY=()
  {
    read -r kind
    read -r kept
    [[ $COMP_WORDBREAKS != *=* ]] || kept=${kept##*=}
    while read -r word _; do
      COMPREPLY+=("$kept$word")
    done
  } < <(_vramfs_candidates "${COMP_WORDS[0]/#\~\//$HOME/}" "${words[@]}")
  case $kind:${COMPREPLY[*]} in
    files:*) compopt -o default ;;
    directories:*) compopt -o dirnames ;;
    *=) compopt -o nospace ;;
  esac 2>/dev/null
  return 0
}

complete -F _vramfs vramfs vramctl
