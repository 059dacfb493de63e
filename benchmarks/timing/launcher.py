"""Runs a command on some cores, and prints its seconds and peak memory.

Linux counts a parent's peak memory towards its child's, so the parent has to be as small as this.
"""

import json
import os
import subprocess
import sys
import time

if __name__ == "__main__":
    cores, *command = sys.argv[1:]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(cores)])
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    found = {
        "wall": time.perf_counter() - start,
        "cpu": usage.ru_utime + usage.ru_stime,
        "gigabytes": usage.ru_maxrss * 1024 / 1e9,
        "status": os.waitstatus_to_exitcode(status),
    }
    print(json.dumps(found))
