"""Wake a mirror or kiosk when someone faces it, and let it sleep when they have gone.

    python examples/mirror.py --on "wlopm --on '*'" --off "wlopm --off '*'"

Without commands it only prints what it would do.
"""

import argparse
import shlex
import subprocess

from facecue import watch

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("source", nargs="?", default="picamera")
parser.add_argument("--on", type=shlex.split, help="the command that wakes the screen")
parser.add_argument("--off", type=shlex.split, help="the command that blanks it")
parser.add_argument("--hold-seconds", type=float, default=30)
args = parser.parse_args()

awake = False
for event in watch(args.source, visits={"hold_seconds": args.hold_seconds}):
    # A passer-by in profile does not wake it, but anyone in view keeps it awake.
    wanted = event.count > 0 and (awake or event.facing is not False)
    if wanted != awake:
        awake = wanted
        print("on" if awake else "off", flush=True)
        if command := args.on if awake else args.off:
            subprocess.run(command, check=False, timeout=10)
