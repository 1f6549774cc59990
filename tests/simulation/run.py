"""One seed: a storm, then calm, one more snapshot, and the checks on what is left."""

from contextlib import ExitStack, contextmanager

from changegate.distributed import filter_steps, filter_tasks, parts, pile
from changegate.filtering import delivery
from changegate.snapshot import layers, sightings, stack
from tests.simulation import actors
from tests.simulation.actors import DAY
from tests.simulation.model import require
from tests.simulation.world import World

# Small enough for a dozen records to fill several segments and chunks, and to take every way of reading them.
_CONSTANTS = [
    (layers, "SEGMENT_RECORDS", (4, 8, 1000)),
    (layers, "CHUNK_BYTES", (60, 3400)),
    (layers, "_UNCOPIED_CHUNKS", (0, 8)),
    (layers, "_CHUNKS_PER_GET", (1, 16)),
    (layers, "_CACHED_RECORDS", (0, 1000, 1000)),
    (stack, "FOLD_EVERY", (2, 3, 6)),
    (stack, "_WORTH_FOLDING_BASE", (4, 1000)),
    (sightings, "_INLINE_IDS", (2, 400)),
    (delivery, "_WINDOW_BYTES", (400, 1 << 17)),
    (parts, "PART_BYTES", (100, 1000)),
    (filter_tasks, "SECTIONS", (2, 4)),
    *((module, "LANES", (2,)) for module in (pile, filter_tasks, filter_steps)),
]


class SeedFailed(AssertionError):
    pass


def simulate(seed, trace=None):
    world = World(seed, trace)
    try:
        with _shrunk(world.random):
            _storm(world)
            _last_snapshot(world)
            _no_garbage(world)
    except Exception as error:
        world.scheduler.abort()
        replay = f"python -m tests.simulation --first {seed} --seeds 1 --trace"
        raise SeedFailed(f"seed {seed}: {error!r}\nReplay it with: {replay}") from error
    return world


@contextmanager
def _shrunk(random):
    with ExitStack() as restore:
        for module, name, values in _CONSTANTS:
            restore.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, random.choice(values))
        yield


def _storm(world):
    random = world.random
    weights = [weight * random.choice((0.1, 1, 1, 3)) for weight in actors.ACTORS.values()]
    if world.chance(0.8):
        world.start(actors.filter_job(world, "load", dict(world.source), {}))
        world.scheduler.drain()
    for act in random.choices(list(actors.ACTORS), weights, k=random.choice((3, 5, 7, 12))):
        act(world)
        while world.waiting and world.chance(0.5):
            world.start(world.waiting.pop(random.randrange(len(world.waiting))))
        world.scheduler.run(random.choice((1, 4, 15, 100)))
    world.scheduler.drain()


def _last_snapshot(world):
    world.scheduler.calm = True
    world.waiting.clear()
    world.jump(2000)  # The leases of the dead lapse.
    world.random.choice(actors.SNAPSHOTS)(world)
    world.scheduler.drain()
    world.finish_waiting()
    world.model.check_consumer(world.source)


def _no_garbage(world):
    _wait_and_sweep(world)
    head = world.model.head
    names = [layer.name for layer in head.layers] if head else []
    left = [one for one in _stored(world) if not any(name in one for name in [*names, "/head"])]
    require(not left, "garbage is removed", left)
    world.forget_caches()
    check = actors.filter_job(world, "check", world.source, {"dryRun": True, "deleted": True, "isLast": True})
    check.then = lambda _, answer: require(not answer["hasChanges"], "clean-up spares the snapshot", answer)
    for job in (check, actors.invalidation_job({})):
        world.start(job)
        world.scheduler.drain()
    _wait_and_sweep(world)
    require(not _stored(world), "nothing outlives a collection", _stored(world))


def _wait_and_sweep(world):
    world.jump(31 * DAY)
    world.reap()
    actors.sweeping(world)
    world.scheduler.drain()


def _stored(world):
    objects = [key for key in world.blobs.objects if key.startswith(("state/", "results/"))]
    return objects + ["/".join(key) for key in world.table.items]
