# Open MPI 5 starts each rank of an oracle's own job through this bash script.
# Its mpirun 5.0.11 passes standard input on but never ends it. Where that input is a file, end it after the file's size.
input=/proc/$PPID/fd/0
[[ $PMIX_RANK == 0 && -f $input ]] && command -v stdbuf >/dev/null || exec "$@"
exec "$@" < <(exec stdbuf -o0 head -c "$(stat -Lc %s "$input")" 2>/dev/null)
