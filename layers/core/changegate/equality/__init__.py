"""When two values are the same: the one set of rules behind filter and compare. Pure."""
