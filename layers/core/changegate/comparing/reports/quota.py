"""How many findings a report takes in."""

from collections import Counter
from collections.abc import Iterable, Iterator

from changegate.comparing.findings import Finding, Status


class Quota:
    """Each status has an allowance of its own, so that a flood of one never crowds out another."""

    def __init__(self, *, findings: int | None, size: int | None = None) -> None:
        self._findings = findings
        self._size = size
        self.taken: Counter[Status] = Counter()
        # The writer adds the size of what it wrote, in a unit of its choice.
        self.spent: Counter[Status] = Counter()

    def take(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """The first findings of each status, in their order, until their number or their size is used up."""
        for finding in findings:
            status = finding.status
            if self._findings is not None and self.taken[status] >= self._findings:
                continue
            if self._size is not None and self.spent[status] >= self._size:
                continue
            self.taken[status] += 1
            yield finding
