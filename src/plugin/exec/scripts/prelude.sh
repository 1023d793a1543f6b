# shellcheck shell=sh
# shellcheck disable=SC2154,SC2034,SC2016 # signs.sh and trailer.sh come before this, and mod.rs writes what follows it.
# The first lines that a held shell reads. The shell is interactive: only such a shell drops a line at once at SIGINT, and
# does not run "rm -r /tmp/$(slow)" with what is left of it. For each line of the user's, it then reads these two:
#
#   ejob_take MARK MARK 'THE LINE'; \command \eval "$ejob_text" </dev/null 7>&- 8>&-; { ejob_pause "$?" "$-"; } 2>/dev/null
#   ejob_finish_
#
# With "command", an error ends only the eval. The line runs in no function and no condition, either of which would change
# what it does: "set -e" has no effect to the left of ||. Nor does it run in a group or another eval, where busybox would
# spin for ever after an error in a subshell. Between lines, the options that would act on our own commands are off.
shift
ejob_code=0 ejob_options=$- ejob_state='' ejob_argument='' ejob_codes='' ejob_first=''
ejob_then='{ ejob_pause "$?" "$-"; } 2>/dev/null'

ejob_take() {
  ejob_look
  case $ejob_signs in *target-gone*)
    echo "ejob: the line was not run: the target container has ended, so TARGET_PID and TARGET_ROOT are no longer its" >&8
    exit 125
  esac
  ejob_first=$1 ejob_second=$2
  ejob_text="ejob_resume && { :; } 2>/dev/null
$3
$ejob_then"
  [ -z "${BASH_VERSION-}" ] || ejob_take_for_bash "$3"
}
# Gives the line the options and the $? that the last one left.
ejob_resume() {
  ejob_state=running
  [ -n "${BASH_VERSION-}" ] || trap - INT
  case $ejob_options in *a*) set -a ;; esac
  case $ejob_options in *e*) set -e ;; esac
  case $ejob_options in *v*) set -v ;; esac
  case $ejob_options in *x*) set -x ;; esac
  return "$ejob_code"
} 2>/dev/null
# $1 is the line's exit code, and $2 the options. Under bash, $3 is its $_, and $4 its PIPESTATUS.
ejob_pause() {
  set +aevx
  # After an error in a subshell, busybox and older versions of dash go on from "command eval" in that subshell.
  # shellcheck disable=SC3013
  [ /proc/self -ef "/proc/$$" ] || [ ! -d "/proc/$$" ] || exit "$1"
  [ -n "${BASH_VERSION-}" ] || trap '' INT
  case $ejob_state in
    deferred)
      ejob_state=
      PROMPT_COMMAND='unset PROMPT_COMMAND; \command \eval "$ejob_deferred" </dev/null 7>&- 8>&-; '$ejob_then
      return
      ;;
    running) ejob_code=$1 ejob_options=$2 ejob_argument=${3-} ejob_codes=${4-} ;;
  esac
  ejob_state=
  unset PROMPT_COMMAND PS0 PS1 PS2 TMOUT
  PS1='' PS2=''
}
# Ends the line's answer, unless that has been done. At SIGINT a shell drops the input that it has read ahead, so the plugin
# sends this name again after a stop. It ends in _ so that no part of it is a command.
ejob_finish_() {
  ejob_pause "$?" "$-"
  [ -z "$ejob_first" ] || ejob_trailer "$ejob_first" "$ejob_second" "$ejob_code"
  ejob_first=
} 2>/dev/null

ejob_take_for_bash() {
  ejob_text='ejob_resume "$ejob_argument" && { : "$ejob_argument"; } 2>/dev/null'
  # A pipeline of these codes sets PIPESTATUS as the last line left it.
  case $ejob_codes in *' '*)
    # shellcheck disable=SC3060
    ejob_pipeline="ejob_return ${ejob_codes// / | ejob_return }"
    eval "$ejob_pipeline" && :
    case $?:$ejob_code in
      0:0) ejob_text="$ejob_text; { $ejob_pipeline; } 2>/dev/null" ;;
      "$ejob_code":*) ejob_text="$ejob_text; { $ejob_pipeline && :; } 2>/dev/null" ;;
    esac
  esac
  # After an error bash goes on with its next command. The braces make that the one after eval, so "set -e" sees the error.
  ejob_text="$ejob_text
{ $1
"'{ ejob_pause "$?" "$-" "$_" "${PIPESTATUS[*]}"; } 2>/dev/null; }'
  # With no terminal, an interactive bash complains whenever a signal ends a child, and prints the PID of each background
  # job. It does neither from PROMPT_COMMAND, but there the failure of a special built-in ends it.
  case "$1 " in
    *'|'* | *' & '*) ;;
    ': '* | 'exec '* | 'return '* | 'set '* | 'unset '*) return ;;
  esac
  ejob_state=deferred ejob_deferred=$ejob_text ejob_text=
}
ejob_return() { return "$1"; }
if [ -n "${BASH_VERSION-}" ]; then
  # bash overlooks SIGINT unless that has ended its child too. So stop.sh sends it VTALRM, whose trap runs after the child.
  ejob_give_up() { trap - INT; kill -INT "$$"; }
  # A signal that was ignored at the start stays so.
  case $(trap) in *INT*) ejob_give_up() { exit 130; } ;; esac
  trap '{ [ "$ejob_state" != running ] || { ejob_pause 130 "$-"; ejob_give_up; }; } 2>/dev/null' VTALRM
  # shellcheck disable=SC3040
  set +o history
fi
ejob_pause 0 ''
exec >&7 2>&8
