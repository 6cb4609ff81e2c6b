# shellcheck shell=bash
# For both bash and zsh. All is read from --help, so there is no second list to keep up.
#
# _vramfs_candidates PROGRAM WORD...: the last word is the one being completed. The first line of the
# answer is "words", "files" or "directories". The second is the start of that word which stays as it
# is, such as "--cache=". Each further one is a word, a tab and what the word means.
_vramfs_candidates() {
  local program=$1 command=
  shift
  if [[ $program == *vramctl && $# -gt 1 ]]; then
    command=$1
    shift
  fi
  # shellcheck disable=SC2016 # the dollars are awk's
  command "$program" ${command:+"$command"} --help 2>/dev/null | awk -- '
    function offer(word, meaning) {
      if (index(word, typed) == 1 && !offered[word]++)
        print word "\t" meaning
    }
    function answer(kind) {
      print kind "\n" kept
    }
    function keep(count) {
      kept = kept substr(typed, 1, count)
      typed = substr(typed, count + 1)
    }
    function offer_all(list, each, count, i) {
      count = split(list, each, /[ ,|]+/)
      for (i = 1; i <= count; i++)
        if (each[i] != "or")
          offer(each[i], "")
    }
    # By what the help calls the value, and any "one of: a b" or "a, b or c" in its meaning.
    function complete_value(name, meaning) {
      if (name ~ /^(DIR|MOUNT|MOUNTPOINT)$/)
        return answer("directories")
      # With -e or -f, the place of the PATTERN holds a path.
      if (name ~ /^(FILE|PATH|IN|OUT|ARCHIVE|PATTERN|COMMAND|ARG(UMENT)?)$/)
        return answer("files")
      answer("words")
      gsub(/ \(default\)/, "", meaning)
      if (name ~ /\|/)
        offer_all(name)
      else if (name == "DEVICE")
        offer_all("gpu cpu")
      else if (sub(/.*one of: /, "", meaning))
        offer_all(meaning)
      else if (match(meaning, /(^|: )([a-z-]+, )*[a-z-]+ or [a-z-]+(:|$)/)) {
        meaning = substr(meaning, RSTART, RLENGTH)
        gsub(/:/, "", meaning)
        sub(/^ /, "", meaning)
        offer_all(meaning)
      }
    }
    function complete_from(meanings, values, with_equals, name) {
      if (match(typed, /=/)) {
        name = substr(typed, 1, RSTART - 1)
        keep(RSTART)
        if (meanings[name] ~ /^as --[a-z-]+$/)
          return complete_value(values[name], means[substr(meanings[name], 4)])
        return complete_value(values[name], meanings[name])
      }
      answer("words")
      for (name in meanings)
        offer(name (with_equals && values[name] != "" ? "=" : ""), meanings[name])
    }
    function complete_operand(given, synopsis, count, names) {
      sub(/^Usage: (vramfs|vramctl [a-z-]+) */, "", synopsis)
      gsub(/\[(-[^]]*|OPTION|options)\](\.\.\.)?/, "", synopsis)
      gsub(/[][]/, "", synopsis)
      count = split(synopsis, names, " ")
      if (given >= count && names[count] ~ /\.\.\.$/)
        given = count - 1
      sub(/\.\.\.$/, "", names[given + 1])
      complete_value(names[given + 1], "")
    }
    function note_options(forms, meaning, value, each, count, i) {
      value = match(forms, /[= ][A-Z]+/) ? substr(forms, RSTART + 1, RLENGTH - 1) : ""
      count = split(forms, each, /[][ ,=|]+/)
      for (i = 1; i <= count; i++) {
        if (each[i] !~ /^-/ || (each[i] in means && meaning == ""))
          continue
        means[each[i]] = meaning
        takes[each[i]] = value
        needs[each[i]] = value != "" && forms !~ /\[=/
      }
    }
    function note_mount_options(forms, meaning, each, count, i, pair) {
      sub(/ and their .*/, "", forms)
      count = split(forms, each, /, */)
      for (i = 1; i <= count; i++) {
        if (each[i] !~ /^[a-z_]+(=[A-Z]+)?$/)
          continue
        split(each[i], pair, "=")
        mount_means[pair[1]] = meaning
        mount_takes[pair[1]] = pair[2]
      }
    }

    BEGIN {
      for (last = 1; last < ARGC; last++)
        words[last] = ARGV[last]
      typed = words[--last]
      ARGC = 1
    }
    {
      forms = $0
      sub(/^ +/, "", forms)
      meaning = ""
      if (match(forms, /  +/)) {
        meaning = substr(forms, RSTART + RLENGTH)
        forms = substr(forms, 1, RSTART - 1)
      }
    }
    NR == 1 { synopsis = $0; lists_commands = $3 == "COMMAND"; next }
    lists_commands {
      if (/^  [a-z]/)
        commands[command = $1] = ""
      else if (/^      [a-z]/ && commands[command] == "")
        commands[command] = forms
      next
    }
    /^ +vramfs -/ {
      count = split(forms, alternatives, /\||\[/)
      for (i = 1; i <= count; i++)
        note_options(alternatives[i], alternatives[i] ~ /\]/ ? "" : meaning)
      next
    }
    /^(  |      )-/ { note_options(forms, meaning); in_mount_options = $1 == "-o"; next }
    in_mount_options && /^      [a-z]/ { note_mount_options(forms, meaning) }

    END {
      for (i = 1; i < last; i++) {
        if (only_operands || words[i] !~ /^-./)
          operands++
        else if (words[i] == "--")
          only_operands = 1
        else if (needs[words[i]] && ++i == last)
          pending = words[i - 1]
      }
      if (lists_commands) {
        commands["--help"] = commands["--version"] = ""
        complete_from(commands, takes, 0)
      } else if (pending == "-o" && takes["-o"] == "OPTION") {
        keep(match(typed, /.*,/) ? RLENGTH : 0)
        complete_from(mount_means, mount_takes, 1)
      } else if (pending != "") {
        complete_value(takes[pending], means[pending])
      } else if (typed ~ /^-/ && !only_operands) {
        complete_from(means, takes, 0)
      } else {
        complete_operand(operands + 0, synopsis)
      }
    }' "$@"
}
