"""Every speed target beside its peers, in one run: bench BUILD_DIR [PART_OF_A_NAME...]"""

import subprocess
import sys

from harness import LAB, run
from rows import FAR, NEAR, TABLES

control = [["ssh", "-F", "config", "-S", f"{host}.socket", host] for host in (NEAR, FAR)]
for ssh in control:
    subprocess.run([*ssh, "-MfN"], cwd=LAB, check=True)
try:
    for title, (columns, rows) in TABLES.items():
        heads = ["work", *(columns or ["Verbatim"]), "peers", "target"]
        print(f"\n## {title}\n\n|", " | ".join(heads), "|\n" + "| --- " * len(heads) + "|")
        for row in rows():
            if any(part in f"{title}: {row.name}" for part in sys.argv[2:] or [""]):
                run(row, columns)
finally:
    for ssh in control:
        subprocess.run([*ssh, "-qO", "exit"], cwd=LAB, check=False)
