"""Every stated limit. docs/limits.md explains them."""

MIB = 1 << 20
SECOND_US = 1_000_000
DAY_US = 86_400 * SECOND_US

RECORD_BYTES = 16 * MIB
NESTING_LEVELS = 200
ID_BYTES = 2048
COLUMNS = 16_384
NAME_CHARACTERS = 255
# An id together with what trackFields and keepFields store for its record.
ENTRY_BYTES = 65_535
HEADER_LINES = 1000

FUNCTION_RECORDS = 20_000_000
FUNCTION_BYTES = 4096 * MIB
UPLOAD_FUNCTION_BYTES = 1024 * MIB
UNPACK_RATIO = 300
UNPACK_FREE_BYTES = 16 * MIB
WORKBOOK_BYTES = 2048 * MIB
WORKBOOK_FREE_BYTES = 512 * MIB

# Step Functions takes 256 KiB, and a state machine may wrap the answer in an object.
STATE_ANSWER_BYTES = 256 * 1024 - 32
LAMBDA_ANSWER_BYTES = 6_000_000
MESSAGE_BYTES = MIB

ANSWER_KEPT_US = DAY_US
RUN_OPEN_US = 3 * DAY_US
RUN_KEPT_US = 30 * DAY_US
# How long sightings and delivered outboxes are kept: as long as an event or a message can wait in SQS.
HISTORY_US = 14 * DAY_US
# Far longer than any writer lives, so what is unreferenced after it has been abandoned.
ABANDONED_US = DAY_US
