"""Callers as greenlets that give way at every storage call, and the faults that strike them there."""

from greenlet import getcurrent, greenlet

from changegate import limits
from changegate.errors import ChangegateError, UnavailableError
from changegate.ports import Clock

FAULTS = ("crash", "failure", "lost reply", "repeated write", "stall")
_MOST_TURNS = 20_000


class Crash(BaseException):
    """The process is gone: nothing that its `finally` blocks try reaches storage."""


class Caller(Clock):
    """One attempt at a job, and the clock as that process reads it."""

    def __init__(self, scheduler, job, *, skew_us, fault_rate):
        self._scheduler, self._random = scheduler, scheduler.random
        self.job, self._skew_us, self._fault_rate = job, skew_us, fault_rate
        self.started_us = scheduler.time_us
        self.wakes_us = self.stalled_for = 0
        self.crashed = self.troubled = self.hurried = False
        self.greenlet = None

    def now_us(self):
        self._scheduler.time_us += 1
        return self._scheduler.time_us + self._skew_us

    def sleep(self, seconds):
        # Oversleeping is allowed, and spares a run hundreds of polls.
        self.wakes_us = self._scheduler.time_us + int(seconds * self._random.choice((1, 100)) * limits.SECOND_US)
        self._scheduler.main.switch()

    def fraction(self):
        return self._random.random()

    def token(self):
        return f"{self._random.getrandbits(64):016x}"

    @property
    def age_us(self):
        return self._scheduler.time_us - self.started_us

    def call(self, name, operation, repeat=None):
        """One round trip. `repeat` is what the SDK's retry does after a reply was lost, given the lost result."""
        scheduler, fault = self._scheduler, None
        if self.crashed:
            raise Crash
        if self._random.random() < self._fault_rate * (3 if name == "swap" else 1):
            fault = self._random.choice(scheduler.faults)
            self.stalled_for = self._random.randint(1, 5) * (fault == "stall")
        if self.stalled_for or self._random.random() < scheduler.switch_rate:
            scheduler.main.switch()
        # The product assumes that no writer stalls for over a day and then dies.
        if scheduler.calm or self.age_us > limits.ABANDONED_US // 2:
            fault = None
        scheduler.time_us += 1000
        scheduler.note(self, name, fault)
        self.crashed = fault == "crash"
        self.troubled |= fault in ("failure", "lost reply")
        if self.crashed:
            raise Crash
        result = None if fault == "failure" else operation()
        if fault in ("failure", "lost reply"):
            raise UnavailableError("a simulated fault.")
        if fault == "repeated write" and repeat:
            self.stalled_for = self._random.randint(0, 3)
            scheduler.main.switch()
            return repeat(result)
        return result


class Scheduler:
    def __init__(self, random, trace):
        self.random, self._trace = random, trace
        self.time_us = 1_800_000_000_000_000
        self.main = getcurrent()
        self.running = []
        self.switch_rate = random.choice((0.1, 0.3, 1))
        self.faults = random.sample(FAULTS, random.randint(1, len(FAULTS)))
        self.calm = False

    def note(self, caller, *what):
        if self._trace:
            who = f"{caller.job.label}@{caller.started_us % 10**9}" if caller else "-"
            self._trace(" ".join(map(str, [self.time_us, who, *filter(None, what)])))

    def start(self, caller, ports, ended):
        def live():
            try:
                outcome = caller.job.act(ports)
            except (ChangegateError, Crash) as error:
                outcome = error
            self.running.remove(caller)
            self.note(caller, "ends with", repr(outcome))
            ended(Crash() if caller.crashed else outcome)

        caller.greenlet = greenlet(live)
        self.running.append(caller)
        caller.greenlet.switch()

    def run(self, turns):
        """Give turns to callers that are not stalled. A stall lasts for a number of these rounds."""
        for _ in range(turns):
            if not self._turn([caller for caller in self.running if not caller.stalled_for]):
                break
        for caller in self.running:
            caller.stalled_for = max(0, caller.stalled_for - 1)

    def drain(self):
        for _ in range(_MOST_TURNS):
            if not self._turn(self.running):
                return
        raise AssertionError(f"no progress: {[caller.job.label for caller in self.running]}")

    def abort(self):
        for caller in list(self.running):
            caller.crashed = True
            caller.greenlet.throw()

    def _turn(self, callers):
        if callers:
            self.time_us = max(self.time_us, min(caller.wakes_us for caller in callers))
            self.random.choice([caller for caller in callers if caller.wakes_us <= self.time_us]).greenlet.switch()
            return True
        return False
