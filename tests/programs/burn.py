#!/usr/bin/python3 -IS
"""burn.py SHAPE: use memory in a known way, and print the true peak in KiB, the PID and the cgroup."""

import mmap
import os
import sys
import time

MIB = 1 << 20
PEAK = 300


def fill(size=PEAK):
    return b"x" * (size * MIB)


def write_file(path, size):
    block = fill(1)
    with open(path, "wb") as file:
        for _ in range(size):
            file.write(block)


def fork(work):
    pid = os.fork()
    if pid == 0:
        work()
        os._exit(0)
    return pid


def hold(size, seconds):
    data = fill(size)
    time.sleep(seconds)
    return len(data)


def instant():
    fill()


def brief_spike():
    time.sleep(2)
    fill()
    time.sleep(4)


def spike_before_exit():
    time.sleep(3)
    fill()


def steady():
    hold(PEAK, 10)


def child_spike():
    time.sleep(2)
    os.waitpid(fork(fill), 0)
    time.sleep(2)


def shared_forks():
    data = fill()
    for pid in [fork(lambda: time.sleep(6)) for _ in range(4)]:
        os.waitpid(pid, 0)
    return len(data) // MIB


def spike_after_files():
    write_file("big", 400)
    brief_spike()
    os.unlink("big")


def three_processes():
    filled, tell = os.pipe()

    def work():
        data = fill(PEAK // 3)
        os.write(tell, b".")
        time.sleep(600)
        return data

    pids = [fork(work) for _ in range(3)]
    for _ in pids:
        os.read(filled, 1)
    time.sleep(6)
    for pid in pids:
        os.kill(pid, 9)
        os.waitpid(pid, 0)


def threads():
    import _thread

    blocks = []
    for _ in range(3):
        _thread.start_new_thread(lambda: blocks.append(fill(PEAK // 3)), ())
    while len(blocks) < 3:
        time.sleep(0.1)


def daemon():
    done, held_open = os.pipe()
    os.waitpid(fork(lambda: (os.setsid(), fork(lambda: hold(PEAK, 6)))), 0)
    os.close(held_open)
    os.read(done, 1)


def dev_shm():
    path = f"/dev/shm/burn-{os.getpid()}"
    write_file(path, PEAK)
    time.sleep(6)
    os.unlink(path)


def sub_cgroup():
    """Move into a cgroup of our own making, where the starter has delegated that."""
    try:
        folder = "/sys/fs/cgroup" + cgroup().partition("0::")[2].strip()
        folder += "/inner" if os.access(folder, os.W_OK) else "/../beside"
        os.mkdir(folder)
        with open(f"{folder}/cgroup.procs", "w") as processes:
            processes.write("0")
        print("moved true")
    except OSError:
        print("moved false")
    brief_spike()


def uncached_file():
    write_file("big", 400)
    descriptor = os.open("big", os.O_RDONLY)
    os.fsync(descriptor)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    return descriptor


def big_read():
    data = fill(50)
    descriptor = uncached_file()
    while os.read(descriptor, MIB // 4):
        pass
    os.unlink("big")
    return len(data) // MIB


def deleted_file():
    write_file("big", 400)
    os.unlink("big")
    brief_spike()
    time.sleep(12)  # the cgroup's mark hides this spike, so a hook learns of it only from the living process


def mapped_file():
    data = fill(50)
    with mmap.mmap(uncached_file(), 0, prot=mmap.PROT_READ) as mapped:
        for offset in range(0, len(mapped), 4096):
            mapped[offset]
        time.sleep(3)
    os.unlink("big")
    return len(data) // MIB


def checkpoint():
    """The spike is in the first of two starts."""
    if not os.path.exists("saved"):
        write_file("saved", 1)
        brief_spike()
        os._exit(85)
    hold(20, 3)


def burn_cpu(seconds):
    while time.process_time() < seconds:
        pass


def unwaited_cpu():
    """A daemon burns 6 s, and nobody waits for it."""
    done, held_open = os.pipe()
    os.waitpid(fork(lambda: (os.setsid(), fork(lambda: burn_cpu(6)))), 0)
    os.close(held_open)
    os.read(done, 1)
    time.sleep(1)
    return 1


def brief_files():
    """For 6 s, 150 MiB: a third each in the scratch folder, in the private /tmp, and deleted but open."""
    time.sleep(5)
    for path in ("plain", "/tmp/private", "deleted"):
        write_file(path, 50)
    with open("deleted"):
        os.unlink("deleted")
        os.symlink("/usr", "link")
        time.sleep(6)
    for path in ("plain", "/tmp/private", "link"):
        os.unlink(path)
    return 1


def steps():
    """Three steps of 4 s. The second, which has an awkward name, holds the most."""

    def step(name, size):
        with open("/proc/self/comm", "wb") as comm:
            comm.write(name)
        hold(size, 4)

    for name, size in ((b"first", 50), (b'\xff$$(x)\n"two\\', PEAK), (b"third", 100)):
        os.waitpid(fork(lambda name=name, size=size: step(name, size)), 0)


def cgroup():
    with open("/proc/self/cgroup") as file:
        return file.read()


if __name__ == "__main__":
    with open("/proc/self/status") as status:
        own_kb = int(status.read().partition("RssAnon:")[2].split()[0])
    size = globals()[sys.argv[1]]() or PEAK
    print("peak", size * 1024 + own_kb)
    print("pid", os.getpid(), flush=True)
    os._exit(0)
