socket=$1 master=$2 holders=$3 persist=$4 may_be_confirmed=$5
exec 3<&0
trap '' HUP INT
{
    if $may_be_confirmed; then
        [ "$(dd bs=1 skip=5 count=1 <&3 | od -An -tu1 | tr -d ' ')" = 91 ] && exit
    fi
    cat <&3 &
    reader=$!
    exec 3<&-
    # Only a master that has no session of its own would have ended by itself.
    ps -ww -o args= -p "$master" | grep -Eq '\[(stopped )?mux]|ControlPersist=' || persist=
    [ -n "$persist" ] && mkdir -p "$holders" && : > "$holders/$$" || { wait; exit; }
    unused=0
    while kill -0 $reader && [ $unused -le "$persist" ]; do
        sleep 1
        # The listening socket and each accepted one are listed under the name that it was bound to.
        sockets=$({ cat /proc/net/unix || netstat -f unix; } | grep -cF "$socket.")
        clients=$((sockets - $(ls "$holders" | wc -l)))
        [ -S "$socket" ] && clients=$((clients - 1))
        [ "$sockets" -gt 0 ] && [ $clients -le 0 ] && unused=$((unused + 1)) || unused=0
    done
    kill $reader
    rm -f "$holders/$$"
    rmdir "$holders"
} &
