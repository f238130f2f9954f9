groups=' '
while read -r change; do
    group=${change#?}
    case $change:$groups in
    +*) groups="$groups$group " ;;
    *" $group "*) groups="${groups%% $group *} ${groups#* $group }" ;;
    esac
done
for signal in TERM KILL; do
    left=
    for group in $groups; do
        kill -s $signal -- "-$group" && left="$left $group"
    done
    groups=$left
    [ -z "$groups" ] || [ $signal = KILL ] || sleep 1
done
