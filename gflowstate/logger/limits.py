"""The log's format version, and the sizes beyond which input is refused."""

LOG_FORMAT = 2

RECORD_BYTES = 64 * 2**20
TRAJECTORY_STATES = 100_000
TEXT_CHARACTERS = 1_000_000
FEATURES = 100_000
METRICS = 1_000
NAME_CHARACTERS = 200
RECORD_VALUES = 1_000_000
"""JSON values in one record. Parsed, each takes far more memory than its text."""
DECOMPRESSION_RATIO = 500
DECOMPRESSION_ALLOWANCE = 256 * 2**20
"""A compressed file may expand to this many bytes plus the ratio times its own size."""
