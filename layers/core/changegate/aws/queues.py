"""The queues, in SQS."""

from collections.abc import Sequence

from changegate.aws.clients import Clients, backoff, translated
from changegate.ports import Message

# SQS blames the sender for other things as well, such as a disabled key, and those pass.
_NEVER_ACCEPTED = ("InvalidMessageContents", "InvalidParameterValue")


class SqsQueues:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients

    def send(self, queue: str, messages: Sequence[Message]) -> Sequence[Message]:
        entries = [{"Id": str(n), "MessageBody": message.body.decode()} for n, message in enumerate(messages)]
        if queue.endswith(".fifo"):
            for entry, message in zip(entries, messages):
                entry |= {"MessageGroupId": message.group, "MessageDeduplicationId": message.event_id}
        refused: list[Message] = []
        with translated():
            for _ in backoff("messages", 6):
                failed = self._clients["sqs"].send_message_batch(QueueUrl=queue, Entries=entries).get("Failed", ())
                never = {failure["Id"] for failure in failed if failure["Code"] in _NEVER_ACCEPTED}
                refused += (messages[int(n)] for n in sorted(never))
                again = {failure["Id"] for failure in failed} - never
                if not (entries := [entry for entry in entries if entry["Id"] in again]):
                    break
        return refused
