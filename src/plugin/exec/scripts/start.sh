# shellcheck shell=sh
# The first shell of an exec. It ends by becoming another, which reads wrapper.sh from standard input. That takes the
# command out of its arguments, where `ps` would show it and `pkill -f` would match it.
#
# A shell drops a variable whose name it cannot take, such as cluster.name, and sets some of its own. Only this first
# process still has them as the container gave them, so it hands them on as ejob_pair_1, ejob_pair_2 and so on.
#
# The kubelet gives each container its variables in an order of chance. Here they are set again in the order of their
# names, so that `env` prints the same in equal pods.
set +aeuvxC -f
if { command -v env && command -v sort && command -v tr; } >/dev/null; then
  ejob_pairs=0
  IFS=${IFS#??}
  # No variable of a container's has the byte 377, which is not UTF-8, so that stands for a newline.
  # shellcheck disable=SC2013 # The words are lines here.
  for ejob_pair in $(tr '\0\n' '\n\377' </proc/$$/environ | LC_ALL=C sort); do
    ejob_name=${ejob_pair%%=*}
    case $ejob_name in
      '' | *[!A-Za-z0-9_]* | [0-9]* | _ | BASH* | IFS | LINENO | OLDPWD | OPT??? | PPID | PS[0-4] | PWD | RANDOM | SECONDS | SHELLOPTS | SHLVL | TMOUT) ;;
      *)
        eval "ejob_pair=\$$ejob_name"
        command unset "$ejob_name" && export "$ejob_name=$ejob_pair"
        continue
        ;;
    esac
    case $ejob_pair in *[![:print:]]*)
      ejob_pair=$(printf %s. "$ejob_pair" | tr '\377' '\n')
      ejob_pair=${ejob_pair%.}
    esac
    ejob_pairs=$((ejob_pairs + 1))
    export "ejob_pair_$ejob_pairs=$ejob_pair"
  done
  export ejob_pairs
fi
exec sh -s "$0"
