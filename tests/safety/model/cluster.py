"""Two controller pods, the sidecars that call them, and the record of what those were given."""

import asyncio
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

import grpc

from tests.safety.sidecar import UNFINISHED

SIDECARS = ("provisioner", "attacher", "resizer", "snapshotter")
LEASE_SECONDS = 15
_TIMEOUT_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 300


@dataclass
class Answer:
    started: float
    code: str
    reply: object = None
    message: str = ""

    @property
    def ok(self):
        return self.code == "OK"

    @property
    def final(self):
        """A failure after which a sidecar takes it that nothing was done."""
        return not self.ok and self.code not in UNFINISHED


class Cluster:
    def __init__(self, simulation, *, in_bound):
        """Unless reads are `in_bound`, answers may be stale, and only data and progress are promised."""
        self.simulation, self.cloud, self.in_bound = simulation, simulation.cloud, in_bound
        self.replicas = [simulation.controller(), simulation.controller()]
        self.leaders = dict.fromkeys(SIDECARS, 0)
        self.calls = {}  # those under way, with their sidecars
        self.given, self.released = set(), set()
        self.counts, self.story, self.broken = Counter(), [], []
        self._tasks, self._moved = set(), -LEASE_SECONDS

    def note(self, text):
        self.story.append((self.cloud.now(), text))

    @contextmanager
    def telling_the_story(self):
        """Add to a failure every call and fault that led to it, in order."""
        try:
            yield
        except AssertionError as error:
            if not hasattr(error, "__notes__"):
                calls = [
                    (each.time, f"      {each.action} {each.outcome} {str(each.params)[:200]}")
                    for each in self.cloud.calls()
                ]
                lines = sorted(self.story + calls)
                error.add_note("\n".join(f"{time - lines[0][0]:9.2f} {text}" for time, text in lines))
            raise

    def fault(self, kind, *details):
        self.counts[f"fault {kind}"] += 1
        self.note(" ".join(map(str, ("FAULT", kind, *details))))

    def require(self, truth, what):
        """An invariant that rests on the bound on reads."""
        assert truth or not self.in_bound, what

    def spawn(self, work):
        def ended(task):
            self._tasks.discard(task)
            if not task.cancelled() and task.exception():
                self.broken.append(task.exception())

        self._tasks.add(task := self.simulation.loop.create_task(work))
        task.add_done_callback(ended)
        return task

    async def ask(self, sidecar, method, **fields):
        leader, started = self.leaders[sidecar], self.cloud.now()
        about = " ".join(str(value) for key, value in fields.items() if "capabilit" not in key)
        self.note(f"-> {leader} {method} {about}")
        call = getattr(self.replicas[leader], method)(future=True, timeout=_TIMEOUT_SECONDS, **fields)
        self.calls[call] = sidecar
        try:
            answer = Answer(started, "OK", await call)
        except grpc.RpcError as error:
            answer = Answer(started, error.code().name, message=error.details())
        except asyncio.CancelledError:
            if asyncio.current_task().cancelling():
                raise
            answer = Answer(started, "CANCELLED")
        finally:
            del self.calls[call]
        self.counts[f"rpc {method}"] += 1
        self.counts[f"code {answer.code}"] += 1
        self.note(f"<- {leader} {method} {about}: {answer.code} {answer.message}")
        assert answer.code not in ("INTERNAL", "UNKNOWN", "UNIMPLEMENTED"), answer
        return answer

    def lose(self, sidecar, how):
        """The sidecar's calls end, and its next may start at once, far sooner than a lease would allow."""
        leader, now = self.leaders[sidecar], self.simulation.loop.time()
        if how == "leadership moves":
            # The exception: a leader that is back within its lease may answer with a snapshot it remembers.
            if sidecar == "snapshotter" and now - self._moved < LEASE_SECONDS:
                return
            self._moved = now if sidecar == "snapshotter" else self._moved
            self.leaders[sidecar] ^= 1
        self.fault(how, sidecar)
        if how != "calls cancelled" and self.in_bound:
            self.simulation.release()
        if how == "controller killed":
            self.replicas[leader].kill()
            self.spawn(self.replicas[leader].start())
        else:
            for call in [call for call, caller in self.calls.items() if caller == sidecar]:
                call.cancel()

    async def quiet(self, seconds):
        """Whether every sidecar has had its last answer within that time."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)
        return not self._tasks

    def alive(self, resource_id):
        if resource_id.startswith("vol-"):
            volume = self.cloud.volume(resource_id)
            return volume is not None and volume.state != "deleting"
        snapshot = self.cloud.snapshot(resource_id)
        return snapshot is not None and not snapshot.delete_when_done

    def living(self, resources):
        return sorted(each.id for each in resources if self.alive(each.id))

    def receive(self, resource_id):
        if self.alive(resource_id):
            self.given.add(resource_id)
        else:
            self.require(False, f"{resource_id} was returned, and is deleted")

    def check(self):
        if self.broken:
            raise self.broken[0]
        lost = [each for each in self.given - self.released if not self.alive(each)]
        assert not lost, f"{lost} was given to a caller and deleted unasked"


class Work:
    """One object's calls. Each is retried as a sidecar would, and several may overlap."""

    def __init__(self, cluster):
        self.cluster, self.running, self._goal = cluster, 0, None

    @property
    def alone(self):
        return self.running == 1

    def start(self, attempt, goal=None):
        """Repeat `attempt` until it has a definite answer, or work with another `goal` has begun."""

        async def retry():
            try:
                pause = 1
                while not ((answer := await attempt()).ok or answer.final):
                    await asyncio.sleep(0.01 if answer.code == "CANCELLED" else pause)
                    pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
                    if self._goal != goal:
                        break
                return answer
            finally:
                self.running -= 1

        self.running += 1
        self._goal = goal
        return self.cluster.spawn(retry())
