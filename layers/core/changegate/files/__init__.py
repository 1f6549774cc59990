"""Reading files, in blocks that can be worked on apart. No row is ever dropped silently."""
