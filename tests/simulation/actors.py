"""Everything that can happen. To add to it, write a function of the world that starts jobs, and give it a weight."""

import json

from changegate.filtering import uploads
from changegate.filtering.invalidate import invalidate
from changegate.filtering.request import ApproveRequest, FilterRequest
from changegate.filtering.service import filter_records
from changegate.filtering.sweep import sweep
from changegate.options import parse
from changegate.snapshot.collection import Collection
from changegate.snapshot.layers import MissingLayerError
from tests.simulation.execution import Execution
from tests.simulation.jobs import Job, Snapshot
from tests.simulation.world import MASTER_KEY

HOUR, DAY = 3600, 86_400
ACTORS = {}
# The actors that carry a whole snapshot. Any of them may be the last one, after which the consumer must agree.
SNAPSHOTS = []


def actor(weight, *, snapshot=False):
    def register(function):
        ACTORS[function] = weight
        SNAPSHOTS.extend([function] * snapshot)
        return function

    return register


def options_of(world):
    """Those of one call or run. Once the world is calm, none that would hold a snapshot back."""
    options, habits = {"maxDeleteRatio": 1}, set() if world.scheduler.calm else world.habits
    if "ttl" in habits:
        options["ttl"] = world.random.choice((None, 5, HOUR, 2 * DAY))
    if "lock" in habits and world.chance(0.5):
        options["lock"] = True
    if "guard" in habits and world.chance(0.7):
        options |= {"maxDeleteCount": 0, "onDeleteGuard": world.random.choice(("hold", "hold", "refuse"))}
    if "details" in habits and world.chance(0.7):
        options |= {"trackFields": world.chance(0.5), "keepFields": "v"}
    return options


def new_run_id(world):
    return f"run-{world.random.getrandbits(32):x}"


def filter_job(world, label, records, options, snapshot=None, source=None):
    configuration = {"masterKey": MASTER_KEY, "idField": "id"} | options
    given = {"source": source} if source else {"items": list(records.values())}
    request = parse(given | {"configuration": configuration}, FilterRequest)
    job = Job(label, lambda ports: filter_records(ports, request), records, snapshot, "runId" in options, options)
    job.refusals = ("has expired",) * job.named  # A run that was stale from its first page never closes.
    job.then = lambda snapshot, outcome: offer_approval(world, snapshot, outcome)
    return job


def offer_approval(world, snapshot, outcome, records=None):
    if not isinstance(outcome, dict):
        return
    if outcome.get("summary", {}).get("status") == "HELD" or "error" in outcome:
        request = ApproveRequest(master_key=MASTER_KEY, approve=outcome.get("summary", outcome)["runId"])
        job = Job("approval", lambda ports: uploads.approve(ports, request), records or {}, snapshot, named=True)
        job.refusals = ("has expired",)
        world.waiting.append(job)


def put_file(world, key, records):
    world.blobs.put(key, b"".join(json.dumps(record).encode() + b"\n" for record in records.values()))
    return world.blobs.stat(key)


@actor(4, snapshot=True)
def whole_snapshot(world):
    records = world.change_source()
    options = options_of(world) | {"deleted": True, "isLast": True}
    if world.chance(0.3):
        options["runId"] = new_run_id(world)
    world.start(filter_job(world, "snapshot", records, options, Snapshot(frozenset(records))))


@actor(1, snapshot=True)
def file_snapshot(world):
    records, run_id = world.change_source(), new_run_id(world)
    source = put_file(world, f"exports/{run_id}.jsonl", records).address
    options = options_of(world) | {"runId": run_id}
    world.start(filter_job(world, "file", records, options, Snapshot(frozenset(records)), source))


@actor(1.5, snapshot=True)
def distributed_snapshot(world, deletes=True):
    records, run_id = world.change_source(), new_run_id(world)
    options, snapshot = options_of(world) | {"runId": run_id}, Snapshot(frozenset(records), world.now_us)
    if not deletes:
        options, snapshot = options | {"deleted": False}, None
    request = {"source": put_file(world, f"exports/{run_id}.jsonl", records).address}
    execution = Execution(
        world, request | {"configuration": {"masterKey": MASTER_KEY, "idField": "id"} | options}, snapshot
    )
    job = Job("distributed", execution, records, snapshot, True, options)
    job.then = lambda snapshot, outcome: offer_approval(world, snapshot, outcome)
    world.model.locks = True  # Its lease is too long to be waited for.
    world.start(job)


@actor(0.5)
def distributed_without_deletions(world):
    distributed_snapshot(world, deletes=False)


@actor(3, snapshot=True)
def paged_run(world):
    """With totalCount the pages go in any order. With isLast alone, the last waits until the others have succeeded."""
    records, count, counted = world.change_source(), world.random.randint(2, 4), world.chance(0.6)
    snapshot, ids = Snapshot(frozenset(records)), list(records)
    options = options_of(world) | {"deleted": True, "runId": new_run_id(world)}
    pages = []
    for number in range(count):
        overlap = ids[:1] * world.chance(0.2)
        page = {one: records[one] for one in ids[number::count] + overlap}
        last = number == count - 1
        # A client may learn the total late, and then only some of its pages state it.
        states_total = counted and (number == 0 or world.chance(0.8))
        more = {"isLast": last and not counted, "totalCount": len(ids) if states_total else None}
        job = filter_job(world, f"page{number}", page, options | more, snapshot)
        job.refusals = ("has expired", "is closed")
        if not any((other.records, other.options) == (job.records, job.options) for other in pages):
            pages.append(job)
    unanswered = set() if counted else set(pages[:-1])

    def after(page):
        def then(_, outcome):
            if page in unanswered and isinstance(outcome, dict):
                unanswered.remove(page)
                world.waiting += [] if unanswered else pages[-1:]

        return then

    for page in unanswered:
        page.then = after(page)
    first = pages if counted else pages[:-1]
    world.random.shuffle(first)
    at_once = world.random.randint(1, len(first))
    world.waiting += first[at_once:]
    for page in first[:at_once]:
        world.start(page)


@actor(2, snapshot=True)
def upload(world):
    """Its event may come late, twice, or after that of a newer upload."""
    records, options = world.change_source(), options_of(world)
    world.blobs.put(f"config/{MASTER_KEY}.json", json.dumps(options).encode())
    world.model.locks |= "lock" in options  # Earlier uploads and their approvals now run under it too.
    if world.habits:
        world.model.void_answers()  # Under another configuration, a repeated event is other content.
    blob = put_file(world, f"incoming/{MASTER_KEY}/{world.random.choice('ab')}.jsonl", records)
    world.scheduler.time_us += 20
    event_us = world.now_us | 1
    event = uploads.Upload(
        uri=world.blobs.uri(blob.address), version=blob.version, sequencer=f"{int(blob.version):X}", event_us=event_us
    )
    snapshot = Snapshot(frozenset(records), event_us, uploaded=True)
    job = Job(
        "upload", lambda ports: next(iter(uploads.on_upload(ports, event)), None), records, snapshot, True, options
    )
    job.then = lambda snapshot, outcome: offer_approval(world, snapshot, outcome, records)
    if world.chance(0.6):
        world.start(job)
    else:
        world.waiting.append(job)


@actor(4)
def some_records(world):
    records = {one: record for one, record in world.change_source().items() if world.chance(0.5)}
    rare = [{}] * 6 + [{"runId": new_run_id(world)}] * 2 + [{"skipComparison": True}, {"dryRun": True}]
    world.start(filter_job(world, "items", records, options_of(world) | world.random.choice(rare)))


@actor(1)
def lagging_records(world):
    """A replica that is behind still shows records that a snapshot under way is about to delete."""
    known = {one: record for one, record in world.model.remembered.items() if isinstance(record, dict)}
    records = {one: record for one, record in known.items() if one not in world.source}
    world.start(filter_job(world, "replica", records, options_of(world)))


@actor(2)
def repeat(world):
    if world.past:
        world.start(world.random.choice(world.past))


def invalidation_job(request):
    return Job("invalidate", lambda ports: invalidate(ports, {"masterKey": MASTER_KEY} | request), invalidation=request)


@actor(2)
def invalidation(world):
    some = {"externalIds": world.random.sample(world.ids, 2)} if world.chance(0.5) else {}
    world.start(invalidation_job(some | {"resend": world.chance(0.5)}))


@actor(1)
def compaction(world):
    """Of any run of layers, not only of those that the policy would choose."""

    def act(ports):
        collection = Collection(ports, MASTER_KEY)
        collection.read()
        layers = collection.head.layers
        start = world.random.randint(0, max(0, len(layers) - 2))
        try:
            collection.compact(layers[start : start + world.random.randint(2, 4)])
        except MissingLayerError:
            return
        collection.remove_retired()

    world.start(Job("compaction", act))


@actor(2)
def sweeping(world):
    world.start(Job("sweep", sweep))


@actor(3)
def clock_jump(world):
    world.jump(world.random.choice((4, 11, 11, 1000, 7 * HOUR, 1.1 * DAY, 1.1 * DAY, 3.1 * DAY, 8 * DAY, 16 * DAY)))
    world.reap(world.random.choice((0, 0.5, 1)))
    if world.chance(0.4):
        sweeping(world)
