"""What is stored for a collection, and how it changes atomically. docs/storage.md describes the format."""
