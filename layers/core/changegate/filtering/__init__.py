"""Filter and invalidate: request, records, fingerprints, diff, guard, commit, deliver."""
