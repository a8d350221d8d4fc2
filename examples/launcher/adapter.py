#!/usr/bin/env python3
"""An adapter for Duly's external launcher protocol, whose launch layer is the machine it runs on.

docs/launcher-protocol.md defines the protocol. To adapt another layer, keep `main` and replace the
seven operations. Each reservation is a directory under `state_dir`:

    terms            what was reserved; the agent's user writes it
    confirmed
    launches/ID      the job's owner writes these: a launch's pids, locked while its program runs
    launches/ID.end  how it ended

The owner can put anything in `launches`, so nothing there may hold up a call that the agent makes.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import signal
import stat
import sys
import termios
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import quote, unquote

PROTOCOL = 1
PR_SET_CHILD_SUBREAPER = 36
MAX_RECORD_BYTES = 256
Message = dict[str, Any]


class Refusal(Exception):
    """Its arguments are a code and a message."""


def home(request: Message) -> Path:
    return Path(request["state_dir"], "r-" + quote(request["reservation"], safe=""))


def terms_of(place: Path) -> Message | None:
    """A reservation's terms, unless it is unknown or has lapsed."""
    try:
        terms: Message = json.loads((place / "terms").read_text())
    except FileNotFoundError:
        return None
    return terms if (place / "confirmed").exists() or time.time() < terms["lapses"] else None


def existing(request: Message) -> tuple[Path, Message]:
    terms = terms_of(home(request))
    if terms is None:
        raise Refusal("not_found", f"there is no reservation {request['reservation']}")
    return home(request), terms


def record(place: Path, launch_id: str) -> Path:
    return place / "launches" / ("l-" + quote(launch_id, safe=""))


def write(path: Path, content: object) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(json.dumps(content))
    draft.replace(path)


def open_record(path: Path) -> int:
    """It follows no link, and waits for no FIFO's writer."""
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)


def read_record(path: Path) -> Message:
    """What a file of the owner's says: nothing, unless it is a plain file with a small object."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        file = open_record(path)
        try:
            is_plain = stat.S_ISREG(os.fstat(file).st_mode)
            content = json.loads(os.read(file, MAX_RECORD_BYTES)) if is_plain else None
        finally:
            os.close(file)
        if isinstance(content, dict):
            return content
    return {}


def pids_in(path: Path) -> Message | None:
    pids = read_record(path)
    kinds = [type(pids.get(key)) for key in ("first", "runner", "since")]
    return pids if kinds == [int, int, str] else None


def stat_of(pid: int) -> list[str]:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    return []


def family(pids: Message) -> list[int]:
    """A launch's living processes. Its runner adopts orphans, so all are that one's descendants."""
    if stat_of(pids["runner"])[19:20] != [pids["since"]]:
        return []
    table = {int(name): stat_of(int(name)) for name in os.listdir("/proc") if name.isdigit()}
    found = [pids["runner"]]
    for parent in found:
        found += [pid for pid, fields in table.items() if fields[1:2] == [str(parent)]]
    return [pid for pid in found[1:] if table[pid][0] != "Z"]


def send(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


@contextlib.contextmanager
def as_owner(terms: Message) -> Iterator[None]:
    """The owner writes the records of launches, so root acts on them with the owner's rights."""
    is_root = os.geteuid() == 0
    if is_root:
        os.setgroups([])
        os.setresgid(terms["gid"], terms["gid"], 0)
        os.setresuid(terms["uid"], terms["uid"], 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
            os.setresgid(0, 0, 0)


def inventory(request: Message) -> Message:
    places = Path(request["state_dir"]).glob("r-*")
    return {
        "nodes": [{"name": request["node"], "up": True}],
        "reservations": [unquote(place.name[2:]) for place in places if terms_of(place)],
    }


def reserve(request: Message) -> Message:
    place, lapses = home(request), time.time() + request["confirm_within_ms"] / 1000
    if terms_of(place) is None:
        (place / "launches").mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.geteuid() == 0:
            os.chown(place / "launches", request["uid"], request["gid"])
        write(place / "terms", {"uid": request["uid"], "gid": request["gid"], "lapses": lapses})
    return {}


def confirm(request: Message) -> Message:
    (existing(request)[0] / "confirmed").touch()
    return {}


def become(request: Message, failure: int) -> NoReturn:
    """Turns the calling process into the program, or writes to `failure` why it cannot."""
    try:
        os.setsid()
        for number in range(request["files"]):
            os.dup2(3 + number, number)
        os.closerange(request["files"], 3 + request["files"])
        if request["terminal"]:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        os.chdir(request["work_dir"])
        os.umask(request["umask"])
        os.execvpe(request["command"][0], request["command"], request["environment"])
    except (OSError, ValueError) as error:
        os.write(failure, f"{request['command'][0]}: {error}".encode())
    os._exit(1)


def run(request: Message, path: Path, failure: int) -> None:
    """The runner: it starts the program, notes its end, and stays until all that it started is gone."""
    import ctypes  # It is slow to load, and no other operation needs it.

    os.setsid()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with path.with_name(f".{path.name}").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        gate, opener = os.pipe()
        first = os.fork()
        if first == 0:
            os.close(opener)
            # No program runs that a release could not find.
            become(request, failure) if os.read(gate, 1) else os._exit(1)
        json.dump({"first": first, "runner": os.getpid(), "since": stat_of(os.getpid())[19]}, held)
        held.flush()
        os.replace(held.name, path)
        os.write(opener, b"!")
        os.close(failure)
        os.closerange(3, 3 + request["files"])
        while (ended := os.wait())[0] != first:
            pass
        code = os.waitstatus_to_exitcode(ended[1])
        end = {"state": "signalled", "signal": -code} if code < 0 else {"state": "exited", "code": code}
        with contextlib.suppress(OSError):
            write(path.with_name(path.name + ".end"), end)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def launch(request: Message) -> Message:
    place, _ = existing(request)
    if not (place / "confirmed").exists():
        raise Refusal("not_confirmed", "the reservation has not been confirmed")
    path, (words, failure) = record(place, request["launch"]), os.pipe()
    path.with_name(path.name + ".end").unlink(missing_ok=True)
    if os.fork() == 0:
        try:
            run(request, path, failure)
        finally:
            os._exit(0)
    os.close(failure)
    if (cause := os.read(words, 4096)) or not path.exists():
        raise Refusal("cannot_launch", cause.decode(errors="replace") or "its runner has died")
    return {}


def deliver(request: Message) -> Message:
    (place, terms), unknown = existing(request), []
    with as_owner(terms):
        for name in request["launches"]:
            if not (pids := pids_in(record(place, name))):
                unknown.append(name)
                continue
            is_wide = request["scope"] == "all"
            send([pid for pid in family(pids) if is_wide or pid == pids["first"]], request["signal"])
    return {"unknown": unknown}


def status(request: Message) -> Message:
    path = record(existing(request)[0], request["launch"])
    if not pids_in(path):
        raise Refusal("not_found", f"there is no launch {request['launch']}")

    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    held, has_ended = open_record(path), False
    with contextlib.suppress(TimeoutError):
        signal.setitimer(signal.ITIMER_REAL, max(request["wait_ms"], 1) / 1000)
        fcntl.flock(held, fcntl.LOCK_SH)
        signal.setitimer(signal.ITIMER_REAL, 0)
        has_ended = True
    end = read_record(path.with_name(path.name + ".end"))
    for state, key in (("exited", "code"), ("signalled", "signal")):
        if end.get("state") == state and type(end.get(key)) is int:
            return {"state": state, key: end[key]}
    if has_ended:
        raise Refusal("not_found", "the launch's runner has died")
    return {"state": "running"}


def release(request: Message) -> Message:
    place = home(request)
    if terms := terms_of(place):
        with as_owner(terms), contextlib.suppress(OSError):
            (place / "launches").chmod(0o700)
            for entry in os.scandir(place / "launches"):
                with contextlib.suppress(OSError):
                    pids = pids_in(Path(entry.path))
                    while pids and (living := family(pids)):
                        send(living, signal.SIGKILL)
                        time.sleep(0.01)
                    # If there are too many for one call, the next has fewer.
                    os.unlink(entry.path)
    (place / "terms").unlink(missing_ok=True)
    # Unlike shutil.rmtree, it copes with any depth.
    os.waitpid(os.posix_spawnp("rm", ["rm", "-rf", "--", str(place)], os.environ), 0)
    return {}


OPERATIONS: dict[str, Callable[[Message], Message]] = {
    "inventory": inventory,
    "reserve": reserve,
    "confirm": confirm,
    "launch": launch,
    "signal": deliver,
    "status": status,
    "release": release,
}


def main() -> None:
    os.umask(0o022)
    answer: Message
    try:
        request = json.loads(sys.stdin.buffer.read())
        if request["protocol"] != PROTOCOL:
            raise Refusal("version", f"this adapter speaks protocol {PROTOCOL}")
        answer = OPERATIONS[request["operation"]](request)
    except Refusal as refusal:
        answer = {"error": {"code": refusal.args[0], "message": refusal.args[1]}}
    except (ValueError, KeyError, TypeError) as error:
        answer = {"error": {"code": "invalid", "message": f"the request is amiss: {error!r}"}}
    except OSError as error:
        answer = {"error": {"code": "failed", "message": str(error)}}
    print(json.dumps({"protocol": PROTOCOL, **answer}))


if __name__ == "__main__":
    main()
