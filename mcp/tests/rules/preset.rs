//! What the preset is for, and what it must not let through on a real host.

use verbatim_mcp::Effect::{Allow, Ask};

use crate::expect;
use crate::sandbox::Sandbox;

const PRESET: &str = "rules = { preset = 'read-only', read = ['@/logs'] }";

#[test]
fn looking_needs_no_card_and_works() {
    let sandbox = Sandbox::new(PRESET);
    for (line, printed) in [
        ("df -hT / 2>&1 | head -1", "Filesystem"),
        ("ps aux --sort=-%mem | head -n 5", "%MEM"),
        ("ps -eo pid,comm | grep -w ps", " ps"),
        ("ps -ef --forest | head -1; ps -aux | head -1; ps -e -o pid --sort=-rss", "PPID"),
        ("echo '--- disk ---'; test -d @/logs && egrep -c 'a|b' @/logs/a.log", "--- disk ---"),
        ("ls -lht @/logs/*.log; du -sh @/logs", "a.log"),
        ("grep -rn -i 'err\\(or\\)' @/logs --include='*.log'", "b.log:1:error"),
        ("grep -E \"^(a|b) 1$\" @/logs/a.log -A 2", "a 1"),
        ("awk '{print $2}' @/logs/a.log | sort -rn | uniq -c | tail -1", "1 1"),
        ("sed -n 2,3p @/logs/a.log | cut -d' ' -f1 | tr a-z A-Z", "A"),
        ("find @/logs -type f \\( -name 'b.*' -o -mmin +99 \\) -size -10k", "b.log"),
        ("uptime && free -m && /bin/uname -r && date +%Y", "load average"),
        ("cat /proc/loadavg /etc/os-release", "NAME="),
    ] {
        let ruling = sandbox.judge(line);
        assert_eq!(ruling.effect, Allow, "{line}: {ruling}");
        assert!(sandbox.harmed_by(line, ruling.needs_sh).is_empty(), "{line}");
        let (_, output) = sandbox.does_harm("tcsh", line, ruling.needs_sh);
        assert!(output.contains(printed), "{line}: {output}");
    }
}

/// These would act on the machine itself, so they are only judged.
#[test]
fn the_system_can_be_looked_at_and_not_touched() {
    let looks = "systemctl status nginx --no-pager -l; systemctl --failed; systemctl show app -p MainPID; \
        journalctl -u app --since '1 hour ago' -n 50 --no-pager; journalctl -b -1 -p err; journalctl -xeu app; \
        journalctl --since -1h; dmesg -T; ss -tlnp; ip -br addr; ip route get 10.0.0.1; top -bn1; \
        lsof -nP -i :443; lsof +L1; docker logs --tail 20 web; hostname -f; mount; last -5 reboot; \
        docker logs -f -n 50 web; ip a s; timedatectl; ps -fu deploy";
    let touches = "systemctl restart app; systemctl status app --host db2; systemctl -p status stop app; \
        systemctl --now status; journalctl --vacuum-time=1s; journalctl -n --rotate; journalctl --flush; \
        journalctl --vac=1s; journalctl --cursor-file=x; journalctl --file /root/x; dmesg -c; dmesg -TC; \
        ss -K dst 10.0.0.1; ss -D x; ip link set eth0 down; ip addr flush dev eth0; ip -b x; ip netns exec a sh; \
        date -s now; date 01010000; hostname db9; mount -a; mount /dev/sdb /mnt; docker rm web; \
        docker -H db2 ps; docker exec web ps; ps auxe; lsof +m x; sudo df; kill 1; /tmp/ls; cat /etc/shadow; \
        cat /var/logs/x; cat /proc/1/environ; ps -auxe; ps -aux -e -ww; ps -u axe; ps -aef -o args; \
        ps -eo pid,environ; grep -rv --context 3 /var/log/x; uniq /var/log/x -c; ip link s eth0 down; \
        timedatectl set-ntp no";
    let cases =
        looks.split("; ").map(|it| (it, Allow)).chain(touches.split("; ").map(|it| (it, Ask)));
    expect(PRESET, &Vec::from_iter(cases));
}
