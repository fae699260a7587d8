"""Sets the limits past which a media file is refused."""

MOST_BYTES = 50_000_000
MOST_PIXELS = 89_000_000
"""A little more, and Pillow warns in the trainer."""
PILLOW_MOST_PIXELS = 178_956_970
"""Any more, and it refuses."""
MOST_RECORDING_BYTES = 4_000_000_000
MOST_INLINED_ROW_BYTES = 100_000_000
MOST_REDIRECTS = 5
