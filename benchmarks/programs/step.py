"""The distributed steps on the embedded adapters, each in a process of its own as in Lambda.

Arguments: "filter" or "compare", the request, and a folder for the state.
"""

import json
import os
import resource
import sys
import time
import uuid
from collections import Counter
from dataclasses import replace

from benchmarks.meter import metered
from changegate import limits, workers
from changegate.distributed import compare_steps, filter_steps
from changegate.distributed.work import run_here
from changegate.local import embedded

function, request, state = sys.argv[1:]
total, stages, peaks = Counter(), Counter(), Counter()
workers.cores = lambda: 1  # So that seconds are work done, and one process holds all of a worker's memory.


def step(event):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            ports, units = metered(state)
            ports = replace(ports, answer_bytes=lambda: limits.STATE_ANSWER_BYTES)
            started = time.process_time()
            answer = (filter_steps if function == "filter" else compare_steps).step(ports, event)
            usage = resource.getrusage(resource.RUSAGE_SELF)
            units["kernel"] = usage.ru_stime
            with open(writing, "w") as out:
                json.dump([answer, units, time.process_time() - started, usage.ru_maxrss / 1024], out)
        except Exception:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as results:
        answer, units, seconds, megabytes = json.load(results)
    os.waitpid(child, 0)
    total.update(units, seconds=seconds, steps=1)
    stages[event["step"]] += seconds
    peaks["megabytes"] = max(peaks["megabytes"], megabytes)
    peaks["payload"] = max(peaks["payload"], len(json.dumps(answer)) * ("answer" not in answer))
    return answer


answer = run_here(step, embedded(state), json.loads(request), uuid.uuid4().hex)
print(json.dumps({**total, **peaks, "stages": stages, "counts": answer.get("summary") or answer["briefResult"]}))
