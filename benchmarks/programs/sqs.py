"""An SQS on loopback that accepts every batch after a delay, and costs little itself. Arguments: port, milliseconds."""

import asyncio
import re
import sys
from contextlib import suppress

import msgspec

PORT, DELAY_S = int(sys.argv[1]), int(sys.argv[2]) / 1000


class Entry(msgspec.Struct):
    Id: str


class Batch(msgspec.Struct):
    Entries: list[Entry]


async def serve(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            await asyncio.sleep(DELAY_S)
            entries = msgspec.json.decode(body, type=Batch).Entries
            done = [{"Id": one.Id, "MessageId": "0" * 36, "MD5OfMessageBody": "0" * 32} for one in entries]
            answer = msgspec.json.encode({"Successful": done})
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(answer), answer))
    writer.close()


async def main():
    await (await asyncio.start_server(serve, "127.0.0.1", PORT, backlog=256)).serve_forever()


asyncio.run(main())
