#!/bin/sh
# The meter of condor-hooks, which a job has brought along. It runs the program that the job's ad names as MeteredCmd,
# or else its own arguments. The archive that follows this script is for Python.
condor_hooks_program='' condor_hooks_is_sent='' condor_hooks_has_meter=''
for condor_hooks_ad in "$_CONDOR_JOB_AD" "$_CONDOR_MACHINE_AD"; do
  [ -r "$condor_hooks_ad" ] || continue
  while IFS= read -r condor_hooks_line; do
    case $condor_hooks_line in
    'MeteredCmd = "'*) condor_hooks_program=${condor_hooks_line#*\"} && condor_hooks_program=${condor_hooks_program%\"} ;;
    'MeteredCmdIsSent = true') condor_hooks_is_sent=yes ;;
    'CondorHooksRoute = '*) condor_hooks_has_meter=yes ;;
    esac
  done <"$condor_hooks_ad"
done

# shellcheck disable=SC3013
if [ "$condor_hooks_is_sent" ] && [ "${0%/*}" -ef "$_CONDOR_SCRATCH_DIR" ]; then # it was transferred beside us
  condor_hooks_program=${0%/*}/${condor_hooks_program##*/}
  [ -x "$condor_hooks_program" ] || command -p chmod +x "$condor_hooks_program"
fi
case $condor_hooks_program in
/* | ./*) set -- "$condor_hooks_program" "$@" ;;
?*) set -- "./$condor_hooks_program" "$@" ;;
*) case $1 in -*) set -- snakemake "$@" ;; esac ;; # a job_wrapper of Snakemake's, with no shared folders
esac

# Where the pool meters every job, that is enough.
[ "$condor_hooks_has_meter" ] || for condor_hooks_python in /usr/bin/python3 /usr/local/bin/python3 python3; do
  if "$condor_hooks_python" -I -S -c 'import runpy, sys; sys.exit(sys.version_info < (3, 9))' </dev/null >/dev/null 2>&1; then
    exec "$condor_hooks_python" -I -S -X utf8 "$0" "$@"
  fi
done
exec "$@"
