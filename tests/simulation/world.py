"""One seed's world: a source that changes, storage, warm containers, and the jobs that wait for their turn."""

from random import Random

from changegate import limits
from changegate.ports import Ports
from changegate.snapshot.collection import Collection
from tests.simulation.memory import MemoryBlobs, MemoryTable
from tests.simulation.model import Model
from tests.simulation.scheduler import Caller, Scheduler
from tests.simulation.wiring import ports_for

MASTER_KEY = "shop"
_LONGEST_STALL_US = 5 * limits.DAY_US
# Once a run has been forgotten, a repeat of its last page is a new snapshot. No client here waits that long.
_LATEST_PAGE_US = limits.RUN_KEPT_US - _LONGEST_STALL_US - limits.DAY_US


class World:
    def __init__(self, seed, trace=None):
        self.random = random = Random(seed)
        self.scheduler = Scheduler(random, trace)
        self.table, self.blobs = MemoryTable(), MemoryBlobs(lambda: self.now_us)
        self._skew_us = random.choice((0, 0, 0, 2 * limits.SECOND_US))
        self._fault_rate = random.choice((0, 0.02, 0.05, 0.1))
        self._containers = []
        plain = Ports(table=self.table, blobs=self.blobs, queues=None, queue_addresses={})
        self.collection = Collection(plain, MASTER_KEY, "observer")
        self.model = Model(self.scheduler, self.collection, self.blobs, 2 * self._skew_us + 10)
        self.ids = [f"{seed % 97}-{n}" for n in range(random.choice((3, 6, 12)))]
        self.source = {one: {"id": one, "v": 0} for one in self.ids}
        # The options that this world's clients use, so that each seed tries a few of them hard.
        self.habits = {name for name in ("ttl", "lock", "guard", "details", "hurry") if random.random() < 0.3}
        self.waiting, self.past = [], []

    @property
    def now_us(self):
        return self.scheduler.time_us

    def chance(self, probability):
        return self.random.random() < probability

    def change_source(self):
        """Values come from a small set, so that a record often returns to one that it had."""
        for one in self.random.sample(self.ids, self.random.choice((0, 1, 1, 2, 3))):
            if self.chance(0.4):
                self.source.pop(one, None)
            else:
                self.source[one] = {"id": one, "v": self.random.randrange(3)}
        return dict(self.source)

    def start(self, job):
        random, calm = self.random, self.scheduler.calm
        if job.snapshot and job.named and self.now_us - (job.snapshot.began_us or self.now_us) > _LATEST_PAGE_US:
            return
        self.scheduler.time_us += 20
        skew_us = random.randint(-self._skew_us, self._skew_us)
        caller = Caller(self.scheduler, job, skew_us=skew_us, fault_rate=0 if calm else self._fault_rate)
        memory = self._containers.pop() if self._containers and self.chance(0.6) else {}
        caller.hurried = "hurry" in self.habits and not calm and self.chance(0.4)
        deadline_us = self.now_us + skew_us + random.choice((3, 5, 60)) * limits.SECOND_US if caller.hurried else None
        ports = ports_for(caller, self.table, self.blobs, self.model, memory=memory, deadline_us=deadline_us)

        def ended(outcome):
            snapshot = self.model.on_end(caller, outcome)
            if not caller.crashed:
                self._containers.insert(random.randint(0, len(self._containers)), memory)
            if isinstance(outcome, BaseException) and getattr(outcome, "retryable", True) and self.chance(0.7):
                self.waiting.append(job)
            job.then(snapshot, outcome)

        if job not in self.past:
            self.past.append(job)
        self.model.on_start(caller)
        self.scheduler.start(caller, ports, ended)

    def finish_waiting(self):
        while self.waiting:
            self.start(self.waiting.pop(0))
            self.scheduler.drain()

    def forget_caches(self):
        self._containers.clear()

    def jump(self, seconds):
        jump_us = int(seconds * limits.SECOND_US)
        if any(caller.age_us + jump_us > _LONGEST_STALL_US for caller in self.scheduler.running):
            self.scheduler.drain()
        self.scheduler.time_us += jump_us
        self.scheduler.note(None, "the clock jumps by", seconds)

    def reap(self, share=1):
        """TTL and the lifecycle remove things late, and in any order."""
        self.table.reap(self.now_us // limits.SECOND_US, lambda: self.chance(share))
        self.blobs.reap(lambda: self.chance(share))
