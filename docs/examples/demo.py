"""What `make demo` runs: the real probe and the real meter, with no HTCondor and no root."""

import os
import subprocess
import sys

os.environ.setdefault("CONDOR_CONFIG", "ONLY_ENV")  # classad2 would look for a config file

import classad2

CLI = [sys.executable, "-m", "condor_hooks"]
SPIKE = "import time; time.sleep(1); b'x' * (300 << 20); time.sleep(1)"


def main() -> None:
    job = classad2.ClassAd({"Requirements": classad2.ExprTree("TARGET.has_numpy")})
    for python in (sys.executable, "/usr/bin/python3"):
        print(f"$ CONDOR_HOOKS_PYTHON={python} condor-hooks probe has_numpy --raw")
        environment = {**os.environ, "CONDOR_HOOKS_PYTHON": python, "PATH": ""}  # and not a pool's own settings
        ad = subprocess.check_output([*CLI, "probe", "has_numpy", "--raw"], env=environment, text=True)
        machine = classad2.parseOne(ad, classad2.Parser.Old)
        print(f"{ad}-> Requirements = has_numpy {'matches' if machine.matches(job) else 'does not match'}\n")
    print(f'$ condor-hooks run -- python3 -c "{SPIKE}"', flush=True)
    subprocess.run([*CLI, "run", "--", sys.executable, "-I", "-S", "-c", SPIKE], stderr=sys.stdout, check=True)


if __name__ == "__main__":
    main()
