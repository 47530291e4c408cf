"""Other computers for the benchmark: network namespaces on this one, each with its own sshd and home.

Run as `computers.py SECONDS HOST PORT`, it is ssh's ProxyCommand, and holds all bytes back for so long each way.
"""

import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness import Bench, CaseError

NAMES = ("attic", "barn")
# Each can also be reached under its name and this ending, with a delay.
FAR = "-far"
DELAY_SECONDS = 0.005


def start(stack: ExitStack, *command: object, says: str) -> int:
    """Runs a command until the stack closes, and gives its process number once it has printed `says`."""
    words = [str(word) for word in command]
    process = subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    stack.enter_context(process)
    stack.callback(process.terminate)
    assert process.stdout is not None
    if says not in (line := process.stdout.readline()):
        raise CaseError(f"{words[0]} failed, as it does without root: {line}")
    return process.pid


def inside(holder: int) -> list[object]:
    return ["nsenter", "--target", holder, "--net"]


def configure(holder: int, *commands: str) -> None:
    subprocess.run([*map(str, inside(holder)), "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def start_sshd(stack: ExitStack, holder: int, folder: Path, name: str, address: str) -> None:
    home = folder / name
    home.mkdir()
    (home / "passwd").write_text(f"bench:*:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\nsshd:*:65534:65534::/:\n")
    (home / "group").write_text(f"bench:*:{os.getgid()}:\n")
    sshd = Path(os.environ.get("LAYERLANE_SSHD", "/usr/sbin/sshd"))
    options = [f"ListenAddress {address}", f"HostKey {folder}/key", f"AuthorizedKeysFile {folder}/key.pub"]
    # From OpenSSH 9.8 on the server is several programs, which an unpacked one must be shown.
    for option, part in (("SshdSessionPath", "sshd-session"), ("SshdAuthPath", "sshd-auth")):
        options += [f"{option} {path}" for path in sshd.parents[1].glob(f"lib/openssh/{part}")]
    (home / "sshd_config").write_text("\n".join([*options, "PidFile none", "StrictModes no", ""]))
    users = ["LD_PRELOAD=libnss_wrapper.so", f"NSS_WRAPPER_PASSWD={home}/passwd", f"NSS_WRAPPER_GROUP={home}/group"]
    start(stack, *inside(holder), "env", *users, sshd, "-D", "-e", "-f", home / "sshd_config", says="listening")


@contextmanager
def other_computers(bench: Bench) -> Iterator[None]:
    """Meanwhile the benchmark's runs start in a namespace from which `ssh` reaches the computers in NAMES."""
    folder = bench.folder / "computers"
    folder.mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    (folder / "known_hosts").write_text("bench " + (folder / "key.pub").read_text())
    config = [f"Host *{FAR}", f"ProxyCommand {sys.executable} -B {__file__} {DELAY_SECONDS} %h %p"]
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        own, *others = (start(stack, "unshare", "--net", "sh", "-c", "echo up; cat", says="up") for _ in range(3))
        for number, (name, holder) in enumerate(zip(NAMES, others, strict=True)):
            cable = f"link add {name} type veth peer name cable netns {holder}"
            configure(
                own, cable, f"address add 10.76.{number}.1/24 dev {name}", f"link set {name} up", "link set lo up"
            )
            configure(holder, f"address add 10.76.{number}.2/24 dev cable", "link set cable up", "link set lo up")
            start_sshd(stack, holder, folder, name, f"10.76.{number}.2")
            config += [f"Host {name} {name}{FAR}", f"HostName 10.76.{number}.2"]
        config += ["Host *", "User bench", "HostKeyAlias bench", f"IdentityFile {folder}/key"]
        (folder / "config").write_text("\n".join([*config, f"UserKnownHostsFile {folder}/known_hosts", ""]))
        (folder / "ssh").write_text(f'#!/bin/sh\nexec "{shutil.which("ssh")}" -F "{folder}/config" "$@"\n')
        (folder / "ssh").chmod(0o700)
        bench.launcher = [*inside(own), "env", f"PATH={folder}:{os.environ['PATH']}"]
        try:
            yield
        finally:
            bench.launcher = []


def carry_late(read: Callable[[], bytes], write: Callable[[bytes], object], seconds: float) -> None:
    """Passes bytes on so much later than they came, until they end."""
    pieces: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def take() -> None:
        with suppress(OSError):
            while piece := read():
                pieces.put((time.monotonic() + seconds, piece))
        pieces.put((0, b""))

    threading.Thread(target=take, daemon=True).start()
    while (item := pieces.get())[1]:
        time.sleep(max(item[0] - time.monotonic(), 0))
        write(item[1])


def relay(seconds: float, host: str, port: int) -> None:
    with socket.create_connection((host, port)) as server, suppress(OSError):
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def to_client(piece: bytes) -> None:
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()

        answers = (lambda: server.recv(2**20), to_client, seconds)
        threading.Thread(target=carry_late, args=answers, daemon=True).start()
        carry_late(lambda: os.read(0, 2**20), server.sendall, seconds)


if __name__ == "__main__":
    relay(float(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
